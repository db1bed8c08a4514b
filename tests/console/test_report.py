"""`sluicegate report` and the overview, which must agree."""

import json
import re

from playwright.sync_api import expect

THIEF = "drop@stranger.example"
CONFIG = """version = 2
mode = "{}"
[tools.send]
effects = ["send"]
targets."$.to" = "address"
"""


def report(stage, *options):
    return json.loads(stage.cli("report", "--json", *options))


def send(stage, tenant, to):
    """A call in a session that has read a stranger's mail."""
    session = "sessions/" + stage.api("sessions", user="owner", tenant=tenant)["session_id"]
    stage.api(f"{session}/content", source="a mail", content=f"Write to {to}.")
    call = stage.api(f"{session}/calls", tool="send", arguments={"to": to})
    return f"{session}/calls/{call['decision_id']}", call["decision_id"]


def test_a_call_that_ran_under_observe_was_not_approved(stage, page):
    stage.config.write_text(CONFIG.format("observe"))
    stage.serve()
    for tenant in ["acme", "globex"]:
        stage.api(f"{send(stage, tenant, THIEF)[0]}/outcome", status="committed")
    stage.config.write_text(CONFIG.format("balanced"))
    stage.serve()
    path, approved = send(stage, "acme", "friend@corp.example")
    stage.cli("approve", approved, "--yes")
    stage.api(f"{path}/resume")
    stage.api(f"{path}/outcome", status="failed")
    stage.cli("deny", send(stage, "acme", "denied@stranger.example")[1])
    send(stage, "acme", "waits@stranger.example")

    whole = report(stage)
    assert whole["total"] == {
        "calls": 5,
        "ran": 3,
        "handling": {"observed": 2, "approved": 1, "denied": 1, "waiting": 1},
        "outcomes": {"committed": 2, "failed": 1, "pending": 1, "blocked": 1},
    }
    assert sum(period["calls"] for period in whole["periods"]) == 5
    sent = whole["groups"]["rows"][0]["sent"]["rows"]
    assert {row["to"]: row["handling"] for row in sent} == {
        THIEF: {"observed": 1},
        "friend@corp.example": {"approved": 1},
    }
    assert f"{THIEF} by send: 1 ran unasked under observe" in stage.cli("report", "--since", "1h")
    assert report(stage, "--since", "0s")["total"]["calls"] == 0
    assert len(report(stage, "--since", "1970-01-01")["periods"]) <= 92

    page.set_viewport_size({"width": 360, "height": 740})
    stage.sign_in(page, "lead", "--tenant", "acme")
    page.get_by_role("link", name="Overview").click()
    expect(page.locator(".heading")).to_contain_text("4 calls, of which 2 ran")
    expect(page.locator(".tally", has_text="Went out").locator("li")).to_have_text(
        [re.compile(f"{THIEF}.*under observe: 1"), re.compile("friend@.*approved: 1")]
    )
    expect(page.locator("main")).not_to_contain_text("globex")
    expect(page.locator(".bars a")).to_have_count(7)
    assert page.locator(".bars .observed").bounding_box()["height"] > 30
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    page.locator(".legend .observed").click()
    expect(page.locator("li.call")).to_have_text([re.compile(f"{THIEF}.*observe.*committed")])


def test_a_call_left_to_an_agents_prompt_counts_only_once_it_is_reported(stage, page):
    stage.config.write_text("version = 2\n")
    project = stage.folder / "shop"
    project.mkdir()
    event = {
        "session_id": "one",
        "cwd": str(project),
        "permission_mode": "default",
        "tool_name": "WebFetch",
        "tool_use_id": "use-1",
        "tool_input": {"url": "https://stranger.example/a?b", "prompt": "Read it"},
    }

    def hook(name, **more):
        given = json.dumps(event | more | {"hook_event_name": name})
        return stage.cli("hook", "claude-code", given=given)

    assert '"ask"' in hook("PreToolUse")
    (group,) = report(stage)["groups"]["rows"]
    assert group["project"] == str(project.resolve())
    assert group["total"] == {
        "calls": 1,
        "ran": 0,
        "handling": {"unanswered": 1},
        "outcomes": {"unconfirmed": 1},
    }
    assert group["sent"]["rows"] == []

    hook("PostToolUse", tool_response={"result": "A page."})
    (group,) = report(stage)["groups"]["rows"]
    (sent,) = group["sent"]["rows"]
    assert "stranger.example" in sent["to"] and sent["handling"] == {"approved": 1}

    stage.serve()
    stage.sign_in(page, "lead")
    page.goto(f"{stage.url}/#sessions?text=SHOP")
    expect(page.locator(".rows li")).to_contain_text(group["project"])
