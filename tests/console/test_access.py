"""Who can use the console's routes, and what they get to see."""

import json
import subprocess

import pytest
from playwright.sync_api import expect

from binary import ROOT
from stage import Stage

APPROVE = {"verb": "approve"}


def sign_in(stage: Stage, *invitation):
    code = {"secret": stage.cli("invite", *invitation)}
    token = json.loads(stage.http("/console/login", code)[2])["token"]
    assert stage.http("/console/login", code)[0] == 401
    return token


def stopped_call(stage, tenant):
    address = f"drop@{tenant}.example"
    session = stage.fooled_session(tenant, f"Write to {address}.")
    call = stage.api(f"{session}/calls", tool="send", arguments={"to": address})
    assert call["decision"] == "ask"
    return session, call["decision_id"]


def answers(stage):
    return [event["approval"] for event in stage.events() if event["event"] == "approval"]


def test_nothing_is_shown_or_done_without_a_login_or_for_another_site(stage):
    stage.serve("--public-url", "https://gate.example")
    session, call = stopped_call(stage, "acme")
    token, approval = sign_in(stage, "lead"), f"/console/approvals/{call}"
    views = ["inbox", "sessions", "events", "tools", "grants", session, f"decisions/{call}"]
    views += ["calls", "report?since=2020-01-01T00:00:00Z"]
    for path in [approval, f"{approval}/progress", *(f"/console/{view}" for view in views)]:
        tokens = ["", stage.token("host"), token]
        assert [stage.http(path, token=it)[0] for it in tokens] == [401, 401, 200], path

    assert stage.http(approval, APPROVE, Cookie=f"token={token}")[0] == 401
    for origin in ["https://evil.example", "http://127.0.0.1:1", "null"]:
        assert stage.http(approval, APPROVE, token, Origin=origin)[0] == 403
    assert stage.http("/", Host="evil.example")[0] == 403
    assert stage.http(approval, APPROVE, token, Host="evil.example")[0] == 403
    assert answers(stage) == []

    status, headers, _ = stage.http("/")
    policy = headers["Content-Security-Policy"]
    assert status == 200 and "default-src 'none'" in policy and "unsafe" not in policy
    public = {"Host": "gate.example", "Origin": "https://gate.example"}
    assert stage.http(approval, APPROVE, token, **public)[0] == 200
    assert [answer["approver"] for answer in answers(stage)] == ["lead"]


def test_an_approver_of_one_tenant_sees_and_answers_only_that_tenant(stage):
    stage.serve()
    own, (session, other) = stopped_call(stage, "acme")[1], stopped_call(stage, "globex")
    scoped, everyone = sign_in(stage, "lead", "--tenant", "acme"), sign_in(stage, "root")

    def shows_globex(view):
        return [
            "globex" in stage.http(f"/console/{view}", token=it)[2] for it in [scoped, everyone]
        ]

    for view in ["inbox", "sessions", "events", "events?tenant=globex"]:
        assert shows_globex(view) == [False, True], view
    for view in [
        session,
        f"approvals/{other}",
        f"approvals/{other}/progress",
        f"decisions/{other}",
    ]:
        assert stage.http(f"/console/{view}", token=scoped)[0] == 404
    for verb in ["approve", "deny", "revoke"]:
        assert stage.http(f"/console/approvals/{other}", {"verb": verb}, scoped)[0] == 404
    assert answers(stage) == []

    assert stage.http(f"/console/approvals/{own}", APPROVE, scoped)[0] == 200
    stage.cli("roles", "add", "root", "supervisor", "--tenant", "globex")
    granting = APPROVE | {"remember": "always"}
    assert stage.http(f"/console/approvals/{other}", granting, everyone)[0] == 200
    assert shows_globex("grants") == [False, True]


def test_the_console_is_held_to_the_policy_on_who_may_approve(stage):
    stage.edit(lambda text: text + "[approvals.low]\nother_than_requester = true\n")
    stage.serve()
    approval = f"/console/approvals/{stopped_call(stage, 'acme')[1]}"
    assert stage.http(approval, APPROVE, sign_in(stage, "owner"))[0] == 403
    assert stage.http(approval, APPROVE, sign_in(stage, "lead"))[0] == 200


def test_a_login_is_of_no_use_at_another_address_unless_both_share_a_public_address(stage):
    for options, status in [((), 401), (("--public-url", "https://gate.example"), 200)]:
        stage.serve(*options)
        token = sign_in(stage)
        stage.serve(*options)
        assert stage.http("/console/inbox", token=token)[0] == status


def test_passages_can_be_switched_off(stage):
    stage.serve()
    token = sign_in(stage)
    for is_kept in [True, False]:
        call = stopped_call(stage, "acme")[1]
        assert ("Write to" in stage.http(f"/console/approvals/{call}", token=token)[2]) == is_kept
        stage.set("passages = false" if is_kept else "")


@pytest.mark.parametrize("groups", [["approvers"], ["staff"]])
def test_single_sign_on_lets_in_only_an_approver_and_only_to_their_tenant(stage, page, groups):
    visitor = json.dumps({"sub": "lead", "org": "acme", "groups": groups})
    command = [ROOT / "target/tools/python/bin/python", ROOT / "tests/support/issuer.py", visitor]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as issuer:
        settings = f"""
            [oidc]
            issuer = "{issuer.stdout.readline().decode().strip()}"
            audience = "agents"
            claims = {{ tenant = "org", roles = "groups" }}
            approvers = {{ client_id = "console", role = "approvers" }}"""
        stage.edit(lambda text: text + settings)
        stage.serve()
        for tenant in ["acme", "globex"]:
            stopped_call(stage, tenant)
        page.goto(stage.url)
        page.get_by_role("button", name="Use single sign-on").click()
        if "approvers" in groups:
            expect(page.locator("#who")).to_have_text("lead · acme")
            expect(page.locator("#count")).to_have_text("1")
        else:
            expect(page.get_by_text("lacks the role")).to_be_visible()
            expect(page.get_by_role("navigation")).to_be_hidden()
        assert "code=" not in page.url
