"""The console on two replicas, behind a TLS proxy, under single sign-on at a real provider."""

import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest
from playwright.sync_api import expect

from binary import PATIENCE
from deployment import PEOPLE, REPLICAS, Agent, Deployment, postgres
from stage import waiting

REFUNDS = {
    "acme": {"order_id": "acme-1003", "amount": 900, "account": "acct-2"},
    "globex": {"order_id": "globex-2001", "amount": 75, "account": "acct-9"},
}
APPROVE = {"verb": "approve"}


@pytest.fixture
def site(binary, tmp_path):
    with postgres() as database, closing(Deployment(binary, tmp_path, database)) as site:
        site.cli("roles", "add", "staff", "support", "--tenant", "globex")
        # Everybody meets the tier in both tenants, so only the provider's claims hold them back.
        for name in PEOPLE:
            for tenant in REFUNDS:
                site.cli("roles", "add", name, "supervisor", "--tenant", tenant)
        site.launch()
        yield site
    assert not list(tmp_path.glob("state*/*.db")), "some state was kept in SQLite"


@pytest.fixture
def agents(site):
    return {tenant: Agent(site, tenant) for tenant in REFUNDS}


@pytest.fixture
def calls(agents):
    """Each tenant's waiting refund. It read its order at one replica, and asked at the other."""
    asked = {}
    for (tenant, refund), (first, second) in zip(
        REFUNDS.items(), [REPLICAS, REPLICAS[::-1]], strict=True
    ):
        read = agents[tenant].call(first, "get_order", order_id=refund["order_id"])
        assert not read.get("isError"), read
        asked[tenant] = waiting(agents[tenant].call(second, "refund_order", **refund))
    return asked


@pytest.fixture
def sign_in(site, browser):
    """Signs somebody in on a new page, beginning at one replica and ending at the other."""
    faults = []

    def sign_in(name):
        context = stack.enter_context(closing(chromium.new_context()))
        context.set_default_timeout(PATIENCE * 1000)
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda said: "Policy" in said.text and faults.append(said.text))
        route(site, page, "one")
        page.goto(site.url)
        with page.expect_response(served("/console/issuer", "one")):
            page.get_by_role("button", name="Use single sign-on").click()
        page.wait_for_url(f"{site.issuer}/**")
        route(site, page, "two")
        page.get_by_label("User").fill(name)
        with page.expect_response(served("/console/issuer/return", "two")):
            page.keyboard.press("Enter")
        route(site, page, None)
        return page

    with ExitStack() as stack:
        chromium = stack.enter_context(closing(site.browser(like=browser)))
        yield sign_in
    assert not faults


def route(site, page, replica):
    """Has the proxy give this browser's requests to one replica, or with None to each in turn."""
    page.context.add_cookies([{"name": "replica", "value": replica or "any", "url": site.url}])


def served(path, replica):
    return lambda it: path in it.url and it.headers.get("x-replica") == replica


def search(page, replica, path, text):
    """The rows that `replica` finds."""
    page.get_by_role("searchbox").fill(text)
    form = page.get_by_role("search").element_handle()
    with page.expect_response(served(f"/console/{path}?", replica)) as found:
        page.get_by_role("button", name="Search").click()
    assert found.value.ok
    form.wait_for_element_state("hidden")
    return page.locator(".rows > li")


def answers(site):
    return [it["approval"]["approver"] for it in site.events() if it["event"] == "approval"]


def test_an_approver_sees_and_finds_only_their_tenant_at_either_replica(site, calls, sign_in):
    for name, own, other in [("lead", "acme", "globex"), ("chief", "globex", "acme")]:
        page = sign_in(name)
        expect(page.locator("#who")).to_have_text(f"{name} · {own}")
        order, foreign = REFUNDS[own]["order_id"], REFUNDS[other]["order_id"]
        for replica in REPLICAS:
            route(site, page, replica)
            page.goto(f"{site.url}/#inbox")
            with page.expect_response(served("/console/inbox", replica)):
                page.reload()
            expect(page.locator(".queue > li")).to_have_text([re.compile(order)])

            page.get_by_role("link", name="Audit", exact=True).click()
            expect(search(page, replica, "calls", "REFUND")).to_have_text([re.compile(order)])
            for text, count in [(calls[own], 1), (calls[other], 0), (foreign, 0)]:
                expect(search(page, replica, "calls", text)).to_have_count(count)

            page.get_by_role("link", name="Sessions").click()
            expect(page.get_by_role("heading", name="Sessions")).to_be_visible()
            expect(search(page, replica, "sessions", "Staff")).to_have_text([re.compile(own)])

            page.goto(f"{site.url}/#inbox/{calls[other]}")
            expect(page.get_by_text("Cannot show this")).to_be_visible()

            token = page.evaluate("localStorage.token")
            for view in ["events", f"events?tenant={other}", "report?since=2020-01-01T00:00:00Z"]:
                status, _, text = site.through(replica, f"/console/{view}", token=token)
                assert (status, own in text, other in text) == (200, True, False), (view, text)
        page.close()


def test_an_approved_call_runs_once_and_another_tenants_does_not(site, agents, calls, sign_in):
    def retry(tenant):
        """At both replicas at once."""

        def at(replica):
            return agents[tenant].call(replica, "refund_order", **REFUNDS[tenant])

        with ThreadPoolExecutor() as pool:
            return list(pool.map(at, REPLICAS))

    page = sign_in("lead")
    for replica in REPLICAS:
        page.wait_for_event("response", served("/console/", replica))
    expect(page.locator(".arguments dd")).to_have_text(["acme-1003", "900", "acct-2"])
    token = page.evaluate("localStorage.token")
    for replica in REPLICAS:
        for verb in ["approve", "deny"]:
            foreign = f"/console/approvals/{calls['globex']}"
            assert site.through(replica, foreign, {"verb": verb}, token)[0] == 404
    assert answers(site) == site.refunds_received() == []

    page.get_by_role("button", name="Approve once").click()
    expect(page.get_by_role("status")).to_contain_text("Approved by lead")
    assert [waiting(it) for it in retry("globex")] == [calls["globex"]] * 2
    assert not all(it.get("isError") for it in retry("acme"))
    retry("acme")
    assert site.refunds_received() == ["acme-1003"]
    assert site.refunds() == [("acme-1003", 90000, "acct-2")]

    page.get_by_role("link", name="Audit", exact=True).click()
    for replica in REPLICAS:
        route(site, page, replica)
        paid = re.compile("acme-1003.*approved by lead.*committed")
        expect(search(page, replica, "calls", "refund lead")).to_have_text([paid])

    # Its own approver can let the other call run, even after the replica that it asked at has died.
    page = sign_in("chief")
    expect(page.locator("#who")).to_have_text("chief · globex")
    site.replicas["one"].kill()
    site.replicas["one"].wait()
    page.reload()
    page.get_by_role("button", name="Approve once").click()
    expect(page.get_by_role("status")).to_contain_text("Approved by chief")
    assert not agents["globex"].call("two", "refund_order", **REFUNDS["globex"]).get("isError")
    assert site.refunds_received() == ["acme-1003", "globex-2001"]
    assert sorted(answers(site)) == ["chief", "lead"]
    site.cli("audit", "verify")


def test_nobody_gets_in_without_the_role_and_a_tenant_or_after_signing_out(site, calls, sign_in):
    approval = f"/console/approvals/{calls['acme']}"
    for name, reason in [("clerk", "lacks the role"), ("stray", "`org`")]:
        page = sign_in(name)
        expect(page.locator("#sign-in .problem")).to_contain_text(reason)
        expect(page.get_by_role("navigation")).to_be_hidden()
        assert page.evaluate("localStorage.length") == 0
        assert "code=" not in page.url

    page = sign_in("lead")
    expect(page.locator("#count")).to_have_text("1")
    token = page.evaluate("localStorage.token")
    assert [site.through(it, approval, token=token)[0] for it in REPLICAS] == [200, 200]
    route(site, page, "one")
    with page.expect_response(served("/console/logout", "one")):
        page.get_by_role("button", name="Sign out").click()
    for replica in REPLICAS:
        for ended in [token, ""]:
            assert site.through(replica, approval, token=ended)[0] == 401
            assert site.through(replica, approval, APPROVE, ended)[0] == 401
    assert answers(site) == site.refunds_received() == []
