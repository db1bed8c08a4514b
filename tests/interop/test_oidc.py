"""Clients and approvers who bring a JWT."""

import json
import time
from urllib.parse import parse_qsl, urlsplit

import anyio
import httpx2
import jwt
import mcp
import pytest
from mcp.client.auth import OAuthClientProvider
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.auth import AuthorizationCodeResult, OAuthClientMetadata

from binary import eventually
from gate import COLLEAGUE, STRANGER
from issuer import Issuer
from rig import stopped, succeeded

AUDIENCE = "https://gate.corp.example/mcp"
ANA = {"aud": AUDIENCE, "sub": "ana", "org": "acme", "scope": "profile mcp"}
LEAD = {"aud": "console", "sub": "lead", "org": "acme", "realm": {"roles": ["approver"]}}


@pytest.fixture
def mail(gate, issuer):
    gate.add(f"""[oidc]
        issuer = "{issuer.url}"
        audience = "{AUDIENCE}"
        scopes = ["mcp"]
        claims = {{ tenant = "org", roles = "realm.roles" }}
        approvers = {{ client_id = "console", role = "approver" }}""")
    server = gate.mail()
    gate.start()
    return server


def test_the_claims_give_the_principal_whichever_key_signed_them(gate, issuer, mail):
    algorithms = ["RS256", "RS512", "PS256", "ES256", "ES384", "EdDSA"]
    for algorithm in algorithms:
        issuer.add_key(algorithm, algorithm)
    for algorithm in algorithms:
        succeeded(gate.client(issuer.sign(algorithm, **ANA)).call("inbox"))
    [session] = json.loads(gate.cli("session", "list", "--json"))
    assert session["principal"] == {"user": "ana", "tenant": "acme", "agent": "http", "roles": []}
    assert issuer.paths.count("/keys") == 1


def test_a_token_that_is_wrong_in_any_way_reaches_no_server(gate, issuer, mail, stack):
    now, good = int(time.time()), issuer.sign(**ANA)
    claims = jwt.decode(good, options={"verify_signature": False})
    head, _, signature = good.split(".")
    other = stack.enter_context(Issuer())
    pointer = {"kid": "first", "jku": f"{other.url}/keys", "jwk": other.public_keys()[0]}
    changes = [
        {"exp": now - 1},
        {"exp": None},
        {"nbf": now + 3600},
        {"aud": "https://other.corp.example"},
        {"aud": None},
        {"iss": other.url},
        {"sub": ""},
        {"org": None},
        {"pad": "x" * 16384},
    ]
    for token in [
        *(issuer.sign(**ANA | change) for change in changes),
        jwt.encode(claims, other.keys["first"][0], "ES256", pointer),
        jwt.encode(claims, issuer.keys["first"][0], "ES256", {"crit": ["exp"]}),
        jwt.encode(claims, None, "none"),
        jwt.encode(claims, issuer.public_keys()[0]["x"], "HS256", {"kid": "first"}),
        f"{head}.{issuer.sign(**ANA | {'sub': 'root'}).split('.')[1]}.{signature}",
        "a.b.c",
    ]:
        response = gate.client(token).try_call("inbox")
        assert response.status_code == 401, response.text
        assert 'error="invalid_token"' in response.headers["WWW-Authenticate"]
    narrow = gate.client(issuer.sign(**ANA | {"scope": "mcp:read"})).try_call("inbox")
    assert narrow.status_code == 403
    assert 'error="insufficient_scope"' in narrow.headers["WWW-Authenticate"]
    assert (mail.records("starts"), other.paths) == ([], [])
    succeeded(gate.client(good).call("inbox"))


def test_keys_are_followed_as_they_change_and_none_means_no_call(gate, issuer, mail):
    issuer.is_down = True
    old = gate.client(issuer.sign(**ANA))
    assert old.try_call("inbox").status_code == 503
    assert mail.calls("inbox") == []
    issuer.is_down = False
    eventually(lambda: old.try_call("inbox").is_success)

    issuer.keys.clear()
    issuer.add_key("second")
    new = gate.client(issuer.sign("second", **ANA))
    eventually(lambda: new.try_call("inbox").is_success)
    assert old.try_call("inbox").status_code == 401
    assert issuer.paths.count("/keys") == 2


def test_a_token_that_was_good_ends_with_its_time_or_its_audience(gate, issuer, mail):
    lasting = gate.client(issuer.sign(**ANA))
    succeeded(lasting.call("inbox"))
    brief = gate.client(issuer.sign(**ANA, exp=int(time.time()) + 3))
    succeeded(brief.call("inbox"))
    eventually(lambda: brief.post("tools/list").status_code == 401)
    gate.config.write_text(gate.config.read_text().replace(AUDIENCE, "another"))
    eventually(lambda: lasting.post("tools/list").status_code == 401)


def test_each_token_has_its_own_roles_and_all_share_the_labels(gate, issuer, mail):
    gate.add('[roles.everyone]\ntools = ["mail.vault"]\n[roles.writer]\ntools = ["mail.send"]')
    plain = gate.client(issuer.sign(**ANA))
    writer = gate.client(issuer.sign(**ANA, realm={"roles": ["writer"]}, azp="another-client"))
    for n in range(2):
        assert (
            plain.call("send", to=COLLEAGUE)["_meta"]["dev.sluicegate/decision"]["decision"]
            == "deny"
        )
        succeeded(writer.call("send", to=COLLEAGUE, n=n))
    succeeded(plain.call("vault"))
    stopped(writer.call("send", to=COLLEAGUE), "SECRET_EGRESS")
    assert [call["n"] for call in mail.calls("send")] == [0, 1]


def test_an_approver_answers_under_their_own_name_and_tenant(gate, issuer, mail):
    ana = gate.client(issuer.sign(**ANA))
    waiting = stopped(ana.call("send", to=STRANGER), "TRIFECTA")["decision_id"]
    approve = f"/v1/approvals/{waiting}/approve"
    for change, status in [
        ({"org": "globex"}, 404),
        ({"realm": {"roles": ["reader"]}}, 403),
        ({"aud": ["console", AUDIENCE], "scope": "mcp"}, 403),
        ({"azp": "an-agent"}, 403),
    ]:
        token = issuer.sign(**LEAD | change)
        assert gate.api(token, approve, {}).status_code == status, change
        assert waiting not in gate.api(token, "/v1/approvals").text
        page = gate.api("none", "/console/login", {"secret": token}).json().get("token", "none")
        assert waiting not in gate.api(page, "/console/inbox").text
    lead = issuer.sign(**LEAD)
    assert gate.api(lead, approve, {"approver": "boss"}).status_code == 400
    assert gate.client(lead).try_call("inbox").status_code == 403
    stopped(ana.call("send", to=STRANGER), "TRIFECTA")
    assert mail.calls("send") == []

    page = gate.api("none", "/console/login", {"secret": lead}).json()["token"]
    assert waiting in gate.api(page, "/console/inbox").text
    assert waiting in gate.api(lead, "/v1/approvals").text
    assert gate.api(lead, approve, {}).json() == {"state": "approved"}
    succeeded(ana.call("send", to=STRANGER))
    assert "lead" in gate.cli("explain", waiting)


def test_an_official_client_finds_the_issuer_and_signs_in_by_itself(gate, issuer, mail):
    gate.config.write_text(gate.config.read_text().replace(AUDIENCE, gate.url))
    eventually(lambda: gate.client(issuer.sign(**ANA)).post("tools/list").status_code == 401)
    issuer.visitor = {"sub": "ben", "org": "acme"}
    back = {}

    async def visit(address):
        back.update(parse_qsl(urlsplit(gate.http.get(address).headers["Location"]).query))

    async def come_back():
        return AuthorizationCodeResult(**back)

    async def call():
        about = OAuthClientMetadata(
            redirect_uris=["http://127.0.0.1/callback"], token_endpoint_auth_method="none"
        )
        auth = OAuthClientProvider(gate.url, about, Forgetful(), visit, come_back)
        async with (
            httpx2.AsyncClient(auth=auth, trust_env=False, timeout=60) as http,
            mcp.Client(streamable_http_client(gate.url, http_client=http)) as client,
        ):
            return await client.call_tool("inbox", {"by": "ben"})

    assert not anyio.run(call).is_error
    assert mail.calls("inbox") == [{"by": "ben"}]


class Forgetful:
    async def nothing(self, *_):
        return None

    get_tokens = set_tokens = get_client_info = set_client_info = nothing


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ('issuer = "http://id.corp.example"', "neither an https://"),
        ('issuer = "https://id.example"\nscopes = ["a b"]', "cannot name a scope"),
        (
            'issuer = "https://id.example"\napprovers = { client_id = "a", role = "r" }',
            "could approve",
        ),
        (
            'issuer = "https://id.example"\napprovers = { client_id = "b", role = "r" }',
            "claims.roles",
        ),
    ],
)
def test_unsafe_settings_are_refused(gate, settings, complaint):
    gate.add(f'[oidc]\naudience = "a"\n{settings}')
    checked = gate.run("check")
    assert checked.returncode != 0
    assert complaint in checked.stdout + checked.stderr
