"""`init` upgrades the home that an earlier release's `init` wrote, and can still undo both."""

import json
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from home import HOME, Home

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the home needs bubblewrap")

HERE = Path(__file__).parent
SAMPLE = json.loads((HERE / "0.1.0-home.json").read_text())
STATE = ".local/state/sluicegate"


@pytest.fixture
def home(tmp_path):
    """The release's own program is gone, as after an upgrade by another installer."""
    home = Home(tmp_path / "home", SAMPLE["after"])
    shutil.copytree(HERE / "0.1.0/state", home.folder / STATE, dirs_exist_ok=True)
    (home.folder / STATE / "signing.key").chmod(0o600)
    return home


def lists_notes(home, entry):
    variables = [f"{name}={value}" for name, value in entry["env"].items()]
    command = home.command(*variables, entry["command"], *entry["args"], within="app")
    hello = {"protocolVersion": "2025-11-25", "capabilities": {}}
    hello["clientInfo"] = {"name": "test", "version": "1"}
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as it:
        for message in [
            {"id": 1, "method": "initialize", "params": hello},
            {"method": "notifications/initialized"},
            {"id": 2, "method": "tools/call", "params": {"name": "list_notes", "arguments": {}}},
        ]:
            print(json.dumps({"jsonrpc": "2.0", **message}), file=it.stdin, flush=True)
            answer = it.stdout.readline() if "id" in message else ""
    return "Buy milk." in answer


def test_one_init_upgrades_everything_and_undo_gives_the_originals_back(home, binary):
    def agents():
        return json.loads(home.run(binary, "doctor", "--json", within="app"))["agents"]

    assert all(agent["problems"] for agent in agents())
    # Not in the project, whose entry must be found all the same.
    home.run(binary, "init", "--yes")
    for agent in agents():
        assert agent["problems"] == agent["unguarded_servers"] == [], agent
        assert agent["hooks"], agent
    for name, text in SAMPLE["after"].items():
        if name.startswith(".config/"):
            assert home.read(name) == text
        elif not name.startswith(STATE):
            assert ".cargo" not in home.read(name), name

    assert lists_notes(home, json.loads(home.read("app/.mcp.json"))["mcpServers"]["notes"])
    assert lists_notes(home, tomllib.loads(home.read(".codex/config.toml"))["mcp_servers"]["notes"])
    for name, event, tool in [
        (".claude/settings.json", "PreToolUse", "Read"),
        (".gemini/settings.json", "BeforeTool", "read_file"),
    ]:
        [[hook]] = [group["hooks"] for group in json.loads(home.read(name))["hooks"][event]]
        for path, is_refused in [("app/.mcp.json", False), (f"{STATE}/signing.key", True)]:
            call = {"hook_event_name": event, "session_id": "a", "tool_name": tool}
            call["tool_input"] = {"file_path": f"{HOME}/{path}"}
            answer = home.run("sh", "-c", hook["command"], within="app", given=json.dumps(call))
            assert ("PROTECTED_PATH" in answer) == is_refused, answer
    home.run(binary, "audit", "verify")

    home.run(binary, "init", "--undo")
    assert {name: home.read(name) for name in SAMPLE["before"]} == SAMPLE["before"]
    added = [name for name in SAMPLE["after"] if not name.startswith((".config/", ".local/"))]
    for name in {*added, ".claude/sluicegate-shell"} - set(SAMPLE["before"]):
        assert not (home.folder / name).exists(), name


def test_edits_from_before_and_after_the_upgrade_outlast_undo(home, binary):
    files = [".claude.json", ".claude/settings.json", ".gemini/settings.json"]
    for key, options in [("early", "--yes"), ("late", "--undo")]:
        for name in files:
            (home.folder / name).write_text(json.dumps(json.loads(home.read(name)) | {key: 1}))
        home.run(binary, "init", options)
    for name in files:
        wanted = json.loads(SAMPLE["before"][name]) | {"early": 1, "late": 1}
        assert json.loads(home.read(name)) == wanted


def test_undo_leaves_an_edited_entry_on_the_program_that_exists(home, binary):
    settings = json.loads(home.read(".claude.json"))
    settings["mcpServers"]["notes"]["args"] += ["--tenant", "mine"]
    (home.folder / ".claude.json").write_text(json.dumps(settings))
    home.run(binary, "init", "--yes")
    upgraded = json.loads(home.read(".claude.json"))["mcpServers"]["notes"]
    undone = subprocess.run(home.command(binary, "init", "--undo"), capture_output=True, text=True)
    assert "left as it is" in undone.stdout + undone.stderr
    assert json.loads(home.read(".claude.json"))["mcpServers"]["notes"] == upgraded


@pytest.mark.parametrize("file", sorted(HERE.glob("*-home.json")), ids=lambda file: file.name)
def test_each_releases_entries_still_serve_and_can_be_undone(file, binary, tmp_path):
    sample = json.loads(file.read_text())
    home = Home(tmp_path / "home", sample["after"])
    home.run(binary, "init", "--yes")
    assert lists_notes(home, json.loads(home.read(".claude.json"))["mcpServers"]["notes"])
    home.run(binary, "init", "--undo")
    assert {name: home.read(name) for name in sample["before"]} == sample["before"]
