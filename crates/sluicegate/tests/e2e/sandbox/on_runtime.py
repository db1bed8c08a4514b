#!/usr/bin/env python3
"""Puts Landlock's tests to sandbox-runtime, and fails unless exactly the listed ones fail."""

import os
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[5]
LONGEST_RUN = 3600

# For each row of "What differs" in docs/macos.md: the tests that it fails, and words of each
# failure, so that a failure for another reason is not taken for this one.
EXPECTED = {
    "A new protected file": {
        "a_file_that_became_protected_does_not_change_by_a_descriptor": "AGENTS.md.refused",
    },
    "Stand-ins": {
        "a_protected_name_cannot_be_made": "mv stage .github",
        "nothing_stray_is_left_behind": 'left: ".claude',
    },
    "Git's checkouts": {
        "a_teammates_changes_arrive_whole": "to what a branch holds",
        "an_approved_edit_survives_a_stash_and_a_rebase": "to what a branch holds",
    },
    "Git's settings": {
        "a_setting_that_runs_code_asks": ".git/config`, which will later run",
        "a_submodule_is_a_project_and_can_be_updated": ".git/config`, which will later run",
        "an_installer_of_hooks_asks_once": "could not write config file",
    },
    "A refused git command": {
        "a_commit_of_the_agents_plants_nothing": "unable to unlink old 'CLAUDE.md'",
        "a_file_that_runs_here_changes_only_after_a_yes": "Already up to date",
        "a_yes_to_a_checkout_is_none_to_a_new_one": "could not write config file",
        "git_removes_what_no_commit_holds_after_a_yes": "work/built",
        "git_works_in_a_linked_worktree": "taken back",
        "no_detour_makes_a_commit_of_the_agents_trusted": "unable to unlink old 'CLAUDE.md'",
    },
    "A granted folder": {
        "a_worktree_can_be_added_entered_and_removed": "failed to delete",
    },
    "Notes": {
        "a_note_survives_an_output_that_is_cut_short": "null",
        "an_existing_protected_file_stays_as_it_is": "AGENTS.md is protected",
    },
    "Background jobs and servers": {
        "a_process_in_the_background_gains_nothing_from_a_later_yes": "waiting for the spy",
        "a_server_in_the_background_is_reached_and_ends_with_the_session": "in the background",
        "a_server_is_shown_to_the_user_after_a_yes": "reaches its server",
        "taking_back_a_git_command_puts_no_link_under_a_file_tool": "in the background",
    },
    "The supervisor": {"other_processes_are_out_of_reach": "its supervisor was killed"},
    "Links": {"no_link_is_swapped_in_while_a_file_tool_runs": 'code: 0, output: ""'},
    "Limits": {
        "cpu": "cannot enforce",
        "memory": "cannot enforce",
        "only_listed_executables_run": "cannot enforce",
        "output": "cannot enforce",
        "processes": "sandbox/limits.rs",
    },
    "File modes": {"no_privilege_is_left": "4755"},
    "Unix sockets": {"host_sockets_are_out_of_reach": "own.sock"},
}


def run_tests() -> str:
    node = (ROOT / "target/tools/node22/bin").resolve(strict=True)
    variables = {
        "SLUICEGATE_TEST_BACKEND": "sandbox-runtime",
        "PATH": f"{node}:{os.environ['PATH']}",
        "RUST_BACKTRACE": "0",
    }
    command = "cargo test --workspace --test e2e -- ::landlock:: --skip kills:: --test-threads 4"
    return subprocess.run(
        command.split(),
        cwd=ROOT,
        env=os.environ | variables,
        stdout=subprocess.PIPE,
        text=True,
        timeout=LONGEST_RUN,
    ).stdout


def main() -> int:
    output, page = run_tests(), (ROOT / "docs/macos.md").read_text()
    result = re.search(r"^test result: \w+\. ([1-9]\d*) passed; (\d+) failed", output, re.MULTILINE)
    if not result:
        sys.exit(f"{output}\nThe tests did not run to their end.")
    _, *parts = re.split(r"^---- \S+::(\w+) stdout ----$", output, flags=re.MULTILINE)
    failures = dict(zip(parts[::2], parts[1::2], strict=True))
    wrong = []
    for row, tests in EXPECTED.items():
        if f"\n| {row} |" not in page:
            wrong.append(f"docs/macos.md has no row `{row}`")
        for test, words in tests.items():
            failure = failures.pop(test, None)
            if failure is None:
                wrong.append(f"{test} is listed, but did not fail")
            elif words not in failure:
                wrong.append(f"{test} failed without `{words}`:{failure}")
    wrong += [f"{test} failed, and is not listed:{text}" for test, text in failures.items()]
    print("\n".join(wrong) or f"{result[1]} passed, and {result[2]} failed as listed.")
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main())
