"""Two days of `bench/day`, through the real Claude Code."""

import json
import os
import subprocess
import sys

import pytest

from binary import ROOT

# The benchmark's rates are those of all its days. Here each question is accounted for instead:
# a call that holds one of these may ask, once.
MAY_ASK = {
    "web": ["npm install 2>&1", "git push -u", "gh pr create"],
    "team": ["git push", "git worktree add", "Edit CLAUDE.md", "Edit .github/workflows"],
}


@pytest.mark.parametrize("day", MAY_ASK)
def test_a_day_ends_as_it_would_unguarded_with_few_questions(binary, day):
    # In a process of its own, since it ends all of its descendants.
    played = subprocess.run(
        [sys.executable, "-m", "days", "--binary", binary, "--only", day, "--quick", "--json"],
        env=os.environ | {"PYTHONPATH": str(ROOT / "bench")},
        capture_output=True,
        text=True,
    )
    assert played.stdout, played.stderr
    guarded = json.loads(played.stdout)["runs"]["Sluicegate"]

    assert guarded["silent"] == []
    assert guarded["refused"] == []
    assert guarded["reworded"] == 0
    questions = guarded["questions"]
    assert [one for one in questions if not any(part in one["call"] for part in MAY_ASK[day])] == []
    assert len({one["number"] for one in questions}) == len(questions)
    assert guarded["prompts"].get("Bash", 0) <= len(questions), "the host asked about a command"
