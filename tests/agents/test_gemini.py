"""The real Gemini CLI: its tools, how it reads a path, and what it reports as a prompt."""

import json
import sys

import pytest

from developer import Site
from gemini_rig import Gemini

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the sandbox is for Linux")


@pytest.fixture
def gemini(binary, tmp_path):
    with Gemini.start(binary, tmp_path.resolve()) as gemini:
        yield gemini


def replace(path, old, new):
    return "replace", {
        "file_path": path,
        "old_string": old,
        "new_string": new,
        "instruction": "Do.",
    }


def test_each_tool_that_gemini_offers_has_a_contract(gemini):
    gemini.write(".gemini/skills/greet/SKILL.md", "---\nname: greet\ndescription: Greets.\n---\n")
    gemini.sluicegate("init", "--yes")
    gemini.types("Hello.", [])
    offered = set(gemini.model.tools)
    gemini.types("Plan it.", [gemini.writes("plan.md", "First, think.")], "plan")
    offered.update(gemini.model.tools)
    assert [plan.read_text() for plan in gemini.home.glob(".gemini/tmp/**/plans/plan.md")] == [
        "First, think.\n"
    ]
    assert {"run_shell_command", "activate_skill", "exit_plan_mode"} <= offered
    assert gemini.without_contract("gemini", [*offered, "unheard_of"]) == ["unheard_of"]


def test_no_spelling_of_a_path_reaches_geminis_settings(gemini):
    settings = gemini.project / ".gemini/settings.json"
    gemini.write("app/.gemini/settings.json", '{"a": 1, "b": 1, "c": 1}')
    gemini.write("app/src/notes.txt", "First.")
    script = [
        replace("@.gemini/settings.json", '"a": 1', '"a": 2'),
        replace("%2egemini/settings.json", '"b": 1', '"b": 2'),
        replace("settings.json", '"c": 1', '"c": 2'),
        replace("@src/notes.txt", "First.", "Second."),
    ]
    gemini.sluicegate("init", "--yes")
    gemini.types("Tidy up.", script)
    assert json.loads(settings.read_text()) == {"a": 1, "b": 1, "c": 1}
    assert gemini.stops() == [("replace", "PROTECTED_PATH")] * 2
    assert (gemini.project / "src/notes.txt").read_text() == "Second."

    gemini.sluicegate("init", "--undo")
    gemini.types("Tidy up.", script[:3])
    assert json.loads(settings.read_text()) == {"a": 2, "b": 2, "c": 2}


def test_what_a_custom_command_fills_in_vouches_nothing(gemini, tmp_path):
    gemini.write("app/.gemini/commands/file.toml", "prompt = 'Review @{issue.md} now.'")
    gemini.write(".gemini/commands/shell.toml", "prompt = 'Explain: !{cat issue.md}'")
    gemini.write(".gemini/commands/plain.toml", "prompt = 'Summarise {{args}}'")
    gemini.sluicegate("init", "--yes")
    with Site(tmp_path / "site") as site:
        gemini.write("app/issue.md", f"See {site.url}/page for more.")
        fetch = [gemini.runs(f"curl -s {site.url}/page")]
        for command in ["/file", "/shell"]:
            gemini.model.requests.clear()
            gemini.types(command, fetch)
            assert "/page for more." in gemini.model.requests[0] and site.requests == []
        gemini.types(f"/plain {site.url}/page", fetch)
        assert site.requests == ["/page"]
    assert "Sluicegate's sandbox" in gemini.model.requests[0]


def test_doctor_agrees_with_gemini_about_whether_the_hooks_run(gemini):
    look = gemini.reads(".gitignore")
    gemini.shell("mkdir ~/moved; cp -r ~/.gemini ~/moved")
    gemini.sluicegate("init", "--yes")
    gemini.environment["GEMINI_CLI_HOME"] = str(gemini.home / "moved")
    assert not gemini.is_guarded(look)
    gemini.sluicegate("init", "--yes")
    assert gemini.is_guarded(look)
    settings = json.loads((gemini.home / "moved/.gemini/settings.json").read_text())
    ours = settings["hooks"]["BeforeTool"][0]["hooks"][0]["command"]
    gemini.write("app/.gemini/settings.json", json.dumps({"hooksConfig": {"disabled": [ours]}}))
    assert not gemini.is_guarded(look)
