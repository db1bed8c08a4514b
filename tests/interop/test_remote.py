"""Remote servers behind the gateway: their credentials, their sessions, and lost answers."""

import json
import subprocess

import jwt
import pytest
from starlette.responses import JSONResponse, RedirectResponse

import clients
from binary import PATIENCE, eventually
from gate import ERAS
from remote import Shop, hosting
from rig import stopped, succeeded, text

each_era = pytest.mark.parametrize("era", ERAS)
CANARY = "canary-7f3a9c1e5b2d"


@pytest.fixture
def open_shop(gate, stack):
    def open_shop(era, settings=""):
        shop = Shop(era)
        shop.url = stack.enter_context(hosting(shop))
        gate.add(f'[servers.shop]\nurl = "{shop.url}"\n{settings}\n{Shop.CONTRACTS}')
        return shop

    return open_shop


def execution(result):
    return result["_meta"]["dev.sluicegate/execution"]["execution"]


@each_era
@pytest.mark.parametrize("client_era", ERAS)
def test_a_server_gets_its_own_credentials_and_never_the_clients(gate, open_shop, era, client_era):
    shop = open_shop(era, 'headers = { Authorization = "Bearer ${SHOP_TOKEN}" }')
    gate.environment["SHOP_TOKEN"] = CANARY
    token = gate.start().cli("token", "ana")
    client = gate.client(token, client_era)
    client.headers |= {"Cookie": f"session={token}", "X-Api-Key": token}

    echoed = succeeded(client.call("whoami"))
    assert "you sent" in echoed and CANARY not in echoed
    assert shop.header("authorization") == {f"Bearer {CANARY}"}
    assert token not in json.dumps(shop.requests)


def test_a_server_with_no_credentials_is_sent_none(gate, open_shop):
    open_shop("modern")
    assert succeeded(gate.start().user("ana").call("whoami")) == "you sent None"


def test_the_gateway_on_standard_streams_reaches_a_remote_server(gate, open_shop):
    shop = open_shop("legacy")
    with clients.connect("python-legacy", gate.launch(), sampling=False) as client:
        succeeded(client.call("order", item="tea"))
    assert shop.orders == ["tea"]


@pytest.mark.parametrize("sharing", ["shared = false", "shared = true"])
def test_an_expired_session_is_renewed_and_the_effect_happens_once(gate, open_shop, sharing):
    shop = open_shop("legacy", sharing)
    client = gate.start().user("ana")
    succeeded(client.call("order", item="tea"))
    [session] = shop.header("mcp-session-id") - {None}

    def expire(_, message):
        """At the last moment, so that it is the call which finds out."""
        if message.get("method") == "tools/call":
            shop.intercept = lambda *_: None
            return JSONResponse({"error": "Session not found"}, 404)
        return None

    shop.intercept = expire
    succeeded(client.call("order", item="rice"))
    assert shop.requests[-1][0]["mcp-session-id"] != session

    latest = {"Mcp-Session-Id": shop.requests[-1][0]["mcp-session-id"]}
    gate.http.delete(shop.url, headers=latest).raise_for_status()
    succeeded(client.call("order", item="salt"))
    assert shop.orders == ["tea", "rice", "salt"]
    assert gate.executions() == ["committed"] * 3


@pytest.mark.parametrize(
    ("status", "words"), [(401, ""), (403, ""), (410, ""), (400, "Server not initialized")]
)
@pytest.mark.parametrize("settings", ["", f'headers.Authorization = "Bearer {CANARY}"'])
def test_a_lost_session_is_renewed_however_it_is_refused(gate, open_shop, settings, status, words):
    shop = open_shop("legacy", settings)
    client = gate.start().user("ana")
    succeeded(client.call("order", item="tea"))
    lose_sessions(shop, JSONResponse({"error": words}, status))
    succeeded(client.call("order", item="rice"))
    assert shop.orders == ["tea", "rice"]
    assert gate.executions() == ["committed"] * 2


def lose_sessions(shop, answer):
    lost, otherwise = shop.header("mcp-session-id") - {None}, shop.intercept
    shop.intercept = lambda request, message: (
        answer if request.headers.get("mcp-session-id") in lost else otherwise(request, message)
    )


@pytest.mark.parametrize("refused", [{"tools/call"}, {"tools/call", "ping", "initialize"}])
def test_refused_credentials_are_named_and_cost_no_session(gate, open_shop, refused):
    shop = open_shop("legacy", f'headers.Authorization = "Bearer {CANARY}"')
    client = gate.start().user("ana")
    succeeded(client.call("stock", item="tea"))
    shop.intercept = lambda _, it: it.get("method") in refused and JSONResponse({}, 401)
    result = client.call("order", item="tea")
    assert execution(result) == "failed" and "check the `Authorization`" in text(result)
    assert shop.orders == []
    shop.intercept = lambda *_: None
    succeeded(client.call("order", item="rice"))
    assert len(shop.header("mcp-session-id") - {None}) == 1


def test_a_header_that_is_a_setting_is_not_masked(gate, open_shop):
    open_shop("modern", f'headers = {{ X-Region = "us-east-1", X-Shop = "{CANARY}" }}')
    shown = succeeded(gate.start().user("ana").call("stock", item=f"us-east-1 {CANARY}"))
    assert shown == "3 of us-east-1 [sluicegate:masked]"


def test_an_error_that_only_speaks_of_a_session_does_not_repeat_the_call(gate, open_shop):
    shop = open_shop("legacy")
    client = gate.start().user("ana")

    def fail_late(_, message):
        error = {"code": -32000, "message": "the browser has no such session id"}
        answer = {"jsonrpc": "2.0", "id": message.get("id"), "error": error}
        return message.get("method") == "tools/call" and JSONResponse(answer, 400)

    shop.intercept = fail_late
    assert "no such session id" in client.try_call("order", item="tea").text
    assert sum(it.get("method") == "tools/call" for _, it in shop.requests) == 1
    shop.intercept = lambda *_: None
    succeeded(client.call("order", item="rice"))


@each_era
def test_a_call_whose_answer_is_lost_is_not_sent_again(gate, open_shop, era):
    shop = open_shop(era)
    client = gate.start().user("ana")
    shop.loses_answers = True
    assert execution(client.call("order", item="tea")) == "unknown"
    shop.loses_answers = False
    stopped(client.call("order", item="tea"), "UNKNOWN_OUTCOME")
    succeeded(client.call("order", item="rice"))
    assert shop.orders == ["tea", "rice"]


def test_a_refusal_at_the_door_failed_and_a_servers_error_is_unknown(gate, open_shop, stack):
    shop, elsewhere = open_shop("modern", f'headers = {{ X-Api-Key = "{CANARY}" }}'), Shop("modern")
    client = gate.start().user("ana")
    succeeded(client.call("stock", item="tea"))
    for n, (answer, ending) in enumerate(
        [
            (RedirectResponse(stack.enter_context(hosting(elsewhere))), "failed"),
            (JSONResponse({}, 429), "failed"),
            (JSONResponse({}, 502), "unknown"),
        ]
    ):
        shop.intercept = lambda _, it, answer=answer: it.get("method") == "tools/call" and answer
        assert execution(client.call("order", item=str(n))) == ending
    assert sum(it.get("method") == "tools/call" for _, it in shop.requests) == 4
    assert elsewhere.requests == []


@each_era
def test_an_approved_calls_resource_is_read_again_before_it_runs(gate, open_shop, era):
    shop = open_shop(era)
    gate.add("""
        tools.look.effects = ["read"]
        tools.look.returns = { trust = "own" }
        tools.look.vouches."$.item" = { kind = "item", version = "version" }
        [servers.shop.tools.scrap]
        effects = ["irreversible"]
        targets."$.item" = "item"
        resource = "$.item"
        reread = { tool = "look", arguments = { item = "$.item" } }""")
    client = gate.start().user("ana", era)
    for version in [2, 2]:
        asked = stopped(client.call("scrap", item="tea"), "IRREVERSIBLE", "UNVOUCHED_TARGET")
        gate.cli("approve", asked["decision_id"], "--yes")
        shop.version = version
    assert shop.orders == []
    succeeded(client.call("scrap", item="tea"))
    assert shop.orders == ["no tea"]


@pytest.fixture
def guarded_shop(open_shop, issuer):
    """A shop that takes only the issuer's latest token for it."""
    shop = open_shop("modern")
    shop.refused = []

    def check(request, _):
        if request.url.path == "/about":
            return JSONResponse({"resource": shop.url, "authorization_servers": [issuer.url]})
        token = request.headers.get("authorization", "").removeprefix("Bearer ")
        if token in issuer.issued and token not in shop.refused:
            key = issuer.keys["first"][0].public_key()
            jwt.decode(token, key, ["ES256"], {"verify_exp": False}, audience=shop.url)
            return None
        challenge = f'Bearer resource_metadata="{request.base_url}about", scope="orders"'
        return JSONResponse({}, 401, {"WWW-Authenticate": challenge})

    shop.intercept = check
    return shop


def log_in(gate):
    command = [*gate.command, "login", "shop"]
    with subprocess.Popen(
        command, env=gate.environment, stdout=subprocess.PIPE, text=True
    ) as login:
        try:
            address = next(line for line in login.stdout if line.startswith("http")).strip()
            back = gate.http.get(address).headers["Location"]
            assert gate.http.get(back.replace("state=", "state=x")).status_code == 400
            gate.http.get(back).raise_for_status()
            assert login.wait(PATIENCE) == 0
        finally:
            login.kill()


def test_login_gives_a_token_that_is_refreshed_when_it_is_refused(gate, issuer, guarded_shop):
    assert "sluicegate login shop" in gate.run("tools", "list").stderr
    log_in(gate)
    assert (gate.folder / "state/logins/shop.json").stat().st_mode & 0o077 == 0
    client = gate.start().user("ana")
    assert issuer.issued[0] not in succeeded(client.call("whoami"))

    for item in ["tea", "rice"]:
        guarded_shop.refused = list(issuer.issued)
        succeeded(client.call("order", item=item))
    assert len(issuer.issued) == 3

    guarded_shop.refused = list(issuer.issued)
    issuer.grants.clear()
    refused = client.call("order", item="salt")
    assert refused["isError"] and "sluicegate login shop" in text(refused)
    assert guarded_shop.orders == ["tea", "rice"]
    assert not any(token in gate.errors() + gate.cli("audit", "export") for token in issuer.issued)


def test_login_works_with_a_provider_that_lists_no_pkce_and_refuses_resource(
    gate, issuer, guarded_shop
):
    issuer.like, issuer.audience = "entra", guarded_shop.url
    log_in(gate)
    guarded_shop.refused = list(issuer.issued)
    succeeded(gate.start().user("ana").call("order", item="tea"))
    assert len(issuer.issued) == 2


def test_a_revoked_token_that_another_gateway_stored_is_refreshed(gate, guarded_shop):
    log_in(gate)
    client, check = gate.start().user("ana"), guarded_shop.intercept
    succeeded(client.call("order", item="tea"))
    file = gate.folder / "state/logins/shop.json"

    def store_another(request, message):
        """At the last moment, so that this gateway has sent the token before it."""
        if message.get("method") == "tools/call":
            saved = json.loads(file.read_text())
            guarded_shop.refused.append(saved["access_token"])
            file.write_text(json.dumps(saved | {"access_token": CANARY}))
            guarded_shop.intercept = check
        return check(request, message)

    guarded_shop.intercept = store_another
    succeeded(client.call("order", item="rice"))
    assert f"Bearer {CANARY}" in guarded_shop.header("authorization")
    assert guarded_shop.orders == ["tea", "rice"]


def test_a_lost_session_is_renewed_though_its_token_cannot_be(gate, issuer, guarded_shop):
    guarded_shop.era = "legacy"
    log_in(gate)
    client = gate.start().user("ana")
    succeeded(client.call("order", item="tea"))
    issuer.grants.clear()
    lose_sessions(guarded_shop, JSONResponse({}, 401))
    succeeded(client.call("order", item="rice"))
    assert guarded_shop.orders == ["tea", "rice"]


def test_a_token_is_refreshed_before_it_ends_and_forgotten_at_logout(gate, issuer, guarded_shop):
    issuer.lifetime = 2
    log_in(gate)
    client = gate.start().user("ana")
    eventually(lambda: succeeded(client.call("stock", item="tea")) and len(issuer.issued) > 1)
    gate.cli("logout", "shop")
    eventually(lambda: client.call("stock", item="tea").get("isError"))


def test_a_login_is_not_sent_to_another_address(gate, issuer, guarded_shop, stack):
    log_in(gate)
    other = Shop("modern")
    moved = gate.config.read_text().replace(guarded_shop.url, stack.enter_context(hosting(other)))
    gate.config.write_text(moved)
    succeeded(gate.start().user("ana").call("stock", item="tea"))
    assert other.header("authorization") == {None}
