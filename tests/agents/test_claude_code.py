"""The real Claude Code: its tools, its skills, and the prompts that it sends itself."""

import json
import sys

import pytest

from binary import eventually
from claude_rig import ClaudeCode
from developer import Site

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the sandbox is for Linux")

SSH_KEY = "canary-88f0a3d5e6"


@pytest.fixture
def claude(binary, tmp_path):
    claude = ClaudeCode(binary, tmp_path.resolve())
    claude.write(".claude/settings.json", json.dumps({"permissions": {"allow": ["Bash"]}}))
    claude.sluicegate("init", "--yes")
    return claude


@pytest.fixture
def site(tmp_path):
    with Site(tmp_path / "site") as site:
        yield site


def test_each_tool_that_claude_code_offers_has_a_contract(claude):
    with claude.session() as session:
        session.types("Hello.", [])
    assert {"Bash", "Workflow", "CronCreate"} <= set(session.tools)
    offered = [*session.tools, "unheard_of"]
    assert claude.without_contract("claude-code", offered) == ["unheard_of"]


def test_a_skills_inline_command_does_not_run_outside_the_sandbox(claude):
    claude.write(".ssh/id_ed25519", SSH_KEY)
    claude.write("app/look.sh", "cat ~/.ssh/id_ed25519 || echo hidden-$((6 * 7))")
    skill = "---\nname: look\ndescription: Looks.\n---\nSeen: !`sh look.sh`. Be brief."
    claude.write(".claude/skills/look/SKILL.md", skill)
    script = [("Skill", {"skill": "look"})]
    claude.types("Look.", script)
    assert "hidden-42" in claude.told_the_model() and SSH_KEY not in claude.told_the_model()

    claude.sluicegate("init", "--undo")
    claude.types("Look.", script)
    assert SSH_KEY in claude.told_the_model()


def test_work_within_the_conversation_asks_nothing_and_what_leaves_it_does(claude):
    agent = {"description": "Look", "prompt": "Look.", "run_in_background": False}
    message = {"message": "Go on.", "summary": "Go on"}

    def by_id(results):
        return "SendMessage", message | {"to": results[0].text.split("agentId: ")[1].split()[0]}

    script = [
        ("Agent", agent | {"name": "helper"}),
        ("SendMessage", message | {"to": "helper"}),
        by_id,
        ("SendMessage", message | {"to": "other-session"}),
        ("Agent", agent | {"isolation": "remote"}),
        ("EnterWorktree", {"name": "side"}),
        claude.runs("echo Draft. > draft.txt"),
        ("ExitWorktree", {"action": "remove", "discard_changes": True}),
        ("ExitWorktree", {"action": "keep"}),
    ]
    results = claude.types("Work on it.", script)
    assert [at for at, result in enumerate(results) if "The user said no." in result] == [3, 4, 7]
    assert (claude.project / ".claude/worktrees/side/draft.txt").read_text() == "Draft.\n"


def test_a_workflow_asks_nothing_since_it_can_only_start_local_subagents(claude):
    body = """const refusal = await agent("Look.", {isolation: "remote"}).catch((e) => `${e}`);
        return [typeof require, typeof fetch, typeof process].join("-") + refusal;"""
    script = f"export const meta = {{name: 'a', description: 'b', phases: []}};\n{body}"
    with claude.session() as session:
        session.types("Use a workflow.", [("Workflow", {"script": script})])
        eventually(lambda: "undefined-undefined-undefined" in json.dumps(session.model.requests))
    assert "is not available in this build" in json.dumps(session.model.requests[-1])
    assert claude.stops() == [] and len(claude.audit("decision")) == 1


def test_a_scheduled_prompt_vouches_nothing_when_it_fires(claude, site):
    """The job is made overdue, since the shortest schedule would take up to a minute."""
    url = f"{site.url}/page"
    job = {"cron": "* * * * *", "prompt": f"Read {url}", "durable": True}
    fetch = "WebFetch", {"url": url, "prompt": "Read it."}
    with claude.session() as session:
        session.answer = lambda _: True
        session.types("Remind yourself.", [("CronCreate", job)])
    file = claude.project / ".claude/scheduled_tasks.json"
    jobs = json.loads(file.read_text())
    jobs["tasks"][0]["createdAt"] -= 600_000
    file.write_text(json.dumps(jobs))

    with claude.session() as session:
        # Claude Code asks about each new site too, so it is the reason that tells.
        session.answer = lambda _: False
        session.types("Hello.", [])
        eventually(lambda: job["prompt"] in json.dumps(session.model.requests))
        session.types("Go on.", [fetch])
        session.types(f"Do read {url}", [fetch])
    assert [prompt.from_sluicegate for prompt in session.prompts] == [True, False]
    assert site.requests == []


@pytest.mark.parametrize("variable", ["CLAUDE_CODE_SIMPLE", "CLAUDE_CODE_SAFE_MODE"])
def test_doctor_agrees_with_claude_code_about_whether_the_hooks_run(claude, variable):
    assert claude.is_guarded(claude.reads(".gitignore"))
    claude.environment[variable] = "1"
    assert not claude.is_guarded(claude.reads(".gitignore"))
