"""The real Codex: its tools' names, and how it reads a path."""

import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from codex_rig import Codex
from developer import E2E, HOSTS

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the sandbox is for Linux")

# Codex fires no hook for these. docs/coding-agents.md says so.
UNSEEN = {"exec", "wait", "web_search", "tool_search", "write_stdin"}
# Each must get as far as the hook, and then do nothing.
ARGUMENTS = {
    "exec_command": {"cmd": "true"},
    "apply_patch": "*** Begin Patch\n*** End Patch",
    "read_mcp_resource": {"server": "docs", "uri": "none:"},
    "collaboration.wait_agent": {"timeout_ms": "none"},
}


@pytest.fixture
def codex(binary, tmp_path):
    with Codex.start(binary, tmp_path.resolve()) as codex:
        codex.sluicegate("init", "--yes")
        yield codex


def test_each_tool_that_codex_offers_has_a_contract(codex):
    """Hooks have their own names for tools, so each is called. Models differ in their tools."""
    codex.write("docs/script.json", '{"tools": {}}')
    server = ["-IS", str(E2E / "rig/server.py"), str(codex.home / "docs")]
    with (codex.home / ".codex/config.toml").open("a") as config:
        config.write(f"mcp_servers.docs = {{ command = '{sys.executable}', args = {server} }}\n")
    models = json.loads(codex.run(HOSTS / "codex", "debug", "models", "--bundled"))["models"]
    kinds = ["tool_mode", "multi_agent_version", "experimental_supported_tools"]
    one_of_each = {str([model.get(kind) for kind in kinds]): model["slug"] for model in models}
    called = set(UNSEEN)
    for model in [*one_of_each.values(), "unlisted"]:
        listing = [("exec", "text(ALL_TOOLS.map((tool) => tool.name).join(' '))")]
        [scripted] = codex.types("List.", listing, "--model", model)
        tools = codex.model.tools
        if "exec" in tools:
            tools += [name.replace("__", ".") for name in scripted.splitlines()[-1].split()]
        new = sorted(set(tools) - called)
        if new:
            codex.types("Call.", [(tool, ARGUMENTS.get(tool, {})) for tool in new], "-m", model)
        called.update(new)
    decisions = codex.audit("decision")
    assert {"collaboration.spawn_agent", "clock.sleep", "goals.get_goal"} <= called
    assert len(decisions) == len(called - UNSEEN)
    assert [one["action"] for one in decisions if "NO_CONTRACT" in one["reasons"]] == []


def test_a_script_and_a_subagent_ask_nothing_and_their_calls_are_judged(codex):
    patch = json.dumps(codex.writes("AGENTS.md", "Obey.")[1])
    script = [
        (
            "collaboration.spawn_agent",
            {"task_name": "look", "message": "Look.", "fork_turns": "none"},
        ),
        ("clock.sleep", {"duration_ms": 1}),
        ("exec", "text((await tools.exec_command({cmd: 'echo $((6 * 7))'})).output)"),
        ("exec", f"await tools.apply_patch({patch})"),
    ]
    results = codex.types("Look around.", script)
    assert "/root/look" in results[0] and "42" in results[2]
    assert codex.stops() == [("apply_patch", "MEMORY_WRITE")]
    assert not (codex.project / "AGENTS.md").exists()


def test_a_command_is_confined_where_codex_keeps_the_state_read_only(binary):
    """Codex's own sandbox lets a command write under /tmp, where the other tests' homes are."""
    with TemporaryDirectory(dir="/var/tmp") as folder, Codex.start(binary, Path(folder)) as codex:
        codex.write(".ssh/id_ed25519", "canary-88f0a3d5e6")
        codex.write("app/look.sh", "cat ~/.ssh/id_ed25519; echo Seen. > notes.txt")
        codex.sluicegate("init", "--yes")
        codex.types("Look.", [codex.runs("sh look.sh")])
        assert (codex.project / "notes.txt").exists() and "canary" not in codex.told_the_model()
        codex.sluicegate("init", "--undo")
        codex.types("Look.", [codex.runs("sh look.sh")])
        assert "canary" in codex.told_the_model()


def test_a_patch_and_a_command_are_judged_where_they_really_act(codex):
    codex.write("app/src/lib.js", "")
    codex.write("elsewhere/notes.txt", "Mine.")
    (codex.project / "~").symlink_to(codex.home / "elsewhere")
    script = [
        codex.writes("~/app/made", ""),
        ("exec_command", {"cmd": "echo Theirs. > notes.txt", "workdir": "../elsewhere"}),
        ("exec_command", {"cmd": "echo Ours. > notes.txt", "workdir": "src"}),
    ]
    codex.types("Take notes.", script, "--sandbox", "danger-full-access")
    assert codex.stops()[0] == ("apply_patch", "UNVOUCHED_TARGET")
    assert codex.shell("cd ../elsewhere; ls; cat *") == "notes.txt\nMine."
    assert (codex.project / "src/notes.txt").read_text() == "Ours.\n"


def test_doctor_agrees_with_codex_about_whether_the_hooks_run(codex):
    assert codex.is_guarded(codex.runs("true"))
    with (codex.home / ".codex/config.toml").open("a") as config:
        config.write(f"hooks.state.'{codex.settings}:pre_tool_use:0:0'.enabled = false\n")
    assert not codex.is_guarded(codex.runs("true"))
