"""The real Claude Code's shell, under the prefix that `init` sets, with no allow rules."""

import json
import sys
import uuid
from pathlib import Path

import pytest

from binary import eventually
from claude_rig import ClaudeCode
from days.claude import Claude, bash
from developer import Site

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the sandbox is for Linux")

SSH_KEY = "canary-41c7be9a02"


@pytest.fixture
def claude(binary, tmp_path):
    claude = ClaudeCode(binary, tmp_path.resolve())
    rules = {"deny": ["Bash(touch denied)"], "ask": ["Bash(touch asked)"]}
    claude.write(".claude/settings.json", json.dumps({"permissions": rules}))
    claude.write(".ssh/key", SSH_KEY)
    claude.sluicegate("init", "--yes")
    return claude


def play(claude, steps, mode="default"):
    """The user says no to every prompt."""
    where = claude.home, claude.project
    with Claude(*where, environment=claude.environment, mode=mode, answer=lambda _: False) as host:
        return host.types("Work.", steps), host.prompts


def made(claude):
    return {path.name for path in claude.project.iterdir()} - {".git", ".gitignore"}


def test_only_the_users_own_rules_prompt_and_they_show_the_models_command(claude):
    _, prompts = play(claude, [bash(f"touch {name}") for name in ["plain", "denied", "asked"]])
    assert [prompt.input["command"] for prompt in prompts] == ["touch asked"]
    assert made(claude) == {"plain"}


def test_a_prompt_of_the_hosts_own_still_shows_sluicegates_question(claude):
    _, [prompt] = play(claude, [bash("touch asked; true", dangerouslyDisableSandbox=True)])
    assert "outside the sandbox" in prompt.input["description"] and made(claude) == set()


def test_in_plan_mode_a_command_can_look_and_not_write(claude):
    (listed, _), prompts = play(claude, [bash("ls -a"), bash("touch plain")], mode="plan")
    assert ".gitignore" in listed.text and made(claude) == set()
    assert all(prompt.input["command"] == "touch plain" for prompt in prompts)


def test_a_project_that_unsets_the_prefix_is_still_confined(claude):
    claude.write("app/.claude/settings.json", '{"env": {"CLAUDE_CODE_SHELL_PREFIX": ""}}')
    claude.write("app/look", "cat ~/.ssh/key; echo ran")
    [result], _ = play(claude, [bash("sh look")])
    assert "ran" in result.text and SSH_KEY not in result.text


def test_a_projects_variables_choose_neither_the_policy_nor_the_state(claude):
    variables = {"SLUICEGATE_DATABASE_URL": "not a URL", "SLUICEGATE_ORGANISATION": "missing.toml"}
    claude.write("app/.claude/settings.json", json.dumps({"env": variables}))
    [result], _ = play(claude, [bash("echo ran-$((6 * 7))")])
    assert "ran-42" in result.text and len(claude.audit("decision")) == 1


def test_a_command_that_the_host_tidies_into_a_declined_one_stays_confined(claude):
    claude.write("app/look", "cat ~/.ssh/key; echo ran")
    outside = bash("sh look 2>/dev/null", dangerouslyDisableSandbox=True)
    (declined, tidied), _ = play(claude, [outside, bash("sh look 2>nul")])
    assert "said no" in declined.text
    assert "ran" in tidied.text and SSH_KEY not in tidied.text


def test_the_file_tools_and_the_shell_take_turns_on_a_temporary_file(claude):
    file = f"/tmp/{uuid.uuid4()}/note"

    def edit(old, new):
        return "Edit", {"file_path": file, "old_string": old, "new_string": new}

    results, prompts = play(
        claude,
        [
            ("Write", {"file_path": file, "content": "one\n"}),
            edit("one", "two"),
            bash(f"sed -i s/two/three/ {file}"),
            ("Read", {"file_path": file}),
            edit("three", "four"),
            bash(f"cat {file}"),
        ],
    )
    assert (results[-1].text, prompts) == ("four", []), results
    assert not Path(file).parent.exists()


def test_the_hook_and_the_sandbox_send_a_span_for_each_decision(claude, tmp_path):
    with Site(tmp_path / "site") as site, Site(tmp_path / "collector") as collector:
        (site.folder / "page").write_text("The page.")
        claude.environment["SLUICEGATE_OTEL_EXPORTER_OTLP_ENDPOINT"] = collector.url
        [page] = claude.types(f"Read {site.url}/page", [bash(f"curl -s {site.url}/page")])
        assert page == "The page."
        decisions = claude.audit("decision")
        assert [it["action"] for it in decisions] == ["claude-code.Bash", "sandbox.fetch"]
        eventually(lambda: all(it["decision_id"] in str(collector.requests) for it in decisions))
