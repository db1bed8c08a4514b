"""Signed grants: read by an independent JWT library, and checked by the support desk."""

import json
import random
import shutil
import sqlite3
import struct
import subprocess
import sys
import time
from contextlib import closing
from decimal import Decimal

import jwt
import pytest

import sluicegate
from binary import PATIENCE, ROOT, scratch_environment

PAYMENTS = """
[tools.pay]
effects = ["write"]
targets = { "$.invoice" = "invoice", "$.amount" = "amount" }
signed_grant = true
idempotency_key = "$.invoice"
reference = "$.payment"
returns = { trust = "own", secrecy = "public" }
undo = { tool = "recall", arguments = { payment = "$.result.payment" } }

[tools.recall]
effects = ["write"]
fixed_target = true
signed_grant = true
"""
GRANT = "dev.sluicegate/grant"
REFUND = {"order_id": "acme-1001", "amount": 12.5, "account": "acct-1", "reason": "été \u2028 😀"}


@pytest.fixture
def server(unstarted):
    unstarted.config.write_text(unstarted.config.read_text() + PAYMENTS)
    return unstarted.start()


def test_an_independent_library_reads_every_claim(server, session, approver):
    arguments = {"invoice": "in-1", "amount": 10.5}
    asked = session.authorize("pay", arguments)
    assert asked.decision == "ask"
    approver.approve(asked.decision_id, approver="checker")
    token = session.resume(asked.decision_id).call.grant

    keys = server.send(None, "/v1/keys")
    assert keys == json.loads(server.cli("key").stdout)
    key = jwt.PyJWKSet.from_dict(keys)[jwt.get_unverified_header(token)["kid"]]
    claims = jwt.decode(token, key, algorithms=["EdDSA"], issuer="sluicegate")
    assert claims.pop("exp") - claims.pop("iat") == 60
    assert claims.pop("resource") in ("invoice:in-1", "amount:10.5")
    assert claims == {
        "iss": "sluicegate",
        "sub": "owner",
        "tenant": "default",
        "agent": "api",
        "customer": None,
        "resource_version": None,
        "action": "pay",
        "amount_limit": "10.5",
        "argument_digest": sluicegate.argument_digest(arguments),
        "approver": "checker",
        "decision_id": asked.decision_id,
        "jti": asked.decision_id,
    }


def test_both_languages_digest_arguments_alike(server, host):
    dice = random.Random(5)
    doubles = [struct.unpack("d", dice.randbytes(8))[0] for _ in range(500)]
    numbers = [repr(number) for number in doubles if number - number == 0]
    numbers += [f"{dice.randrange(10**25)}e{dice.randint(-40, 10)}" for _ in range(500)]
    numbers += ["-0.0", "1.50", "100", "9007199254740993", "0.10000000000000001"]
    text = (
        r'{"\ufb33": "\u0000\b\u007f/", "😀": [true, null, {}], "n": [' + ",".join(numbers) + "]}"
    )
    session = host.open_session("owner")
    body = '{"tool": "recall", "arguments": ' + text + "}"
    token = server.send(session.token, f"/v1/sessions/{session.id}/calls", body)["call"]["grant"]

    verifier = sluicegate.GrantVerifier(server.cli("key").stdout)
    with pytest.raises(sluicegate.GrantError, match="other arguments"):
        verifier.verify(token, "recall", json.loads(text, parse_int=float))
    verifier.verify(token, "recall", json.loads(text, parse_float=Decimal))
    with pytest.raises(sluicegate.GrantError, match="already been used"):
        verifier.verify(token, "recall", json.loads(text, parse_float=Decimal))


def test_a_function_runs_once_for_a_key_and_can_be_undone(server, host):
    verifier, paid = sluicegate.GrantVerifier(server.cli("key").stdout), []

    @sluicegate.tool
    def pay(invoice, amount):
        arguments = {"invoice": invoice, "amount": amount}
        paid.append(verifier.verify(sluicegate.current_grant(), "pay", arguments))
        return {"payment": "p-1"}

    session = host.open_session("owner")
    rehearsal = session.authorize("pay", {"invoice": "in-1", "amount": 5}, dry_run=True)
    assert (rehearsal.decision, rehearsal.call) == ("allow", None)
    with session.active():
        assert pay("in-1", 5) == pay("in-1", 5) == {"payment": "p-1"}
    [grant] = paid
    calls = f"/v1/sessions/{session.id}/calls"
    repeat = {"tool": "pay", "arguments": {"invoice": "in-1", "amount": 5}}
    assert server.send(session.token, calls, repeat)["receipt"]["reference"] == "p-1"

    with pytest.raises(sluicegate.ApiError, match="no call that can be undone"):
        host.open_session("owner").undo(grant.decision_id)
    undoing = session.undo(grant.decision_id)
    assert (undoing.call.tool, undoing.call.arguments) == ("recall", {"payment": "p-1"})
    session.cancel(undoing.decision_id)
    session.report(undoing.decision_id)
    server.send(session.token, f"{calls}/{grant.decision_id}/undo", {}, status=409)
    assert server.executions() == ["dry_run", "committed", "blocked", "blocked", "committed"]
    assert [event["remaining"] for event in server.events()[-2:]] == ["all", "compensated"]


class Desk:
    """A copy of the example that verifies grants, set up as its README says."""

    def __init__(self, binary, folder):
        self.folder = shutil.copytree(
            ROOT / "examples/support-desk", folder / "desk", ignore=shutil.ignore_patterns("*.db")
        )
        self.state = folder / "state"
        self.environment = scratch_environment(folder) | {"PYTHONPATH": str(ROOT / "python/src")}
        self.gate = [binary, "--config", "sluicegate.toml"]
        self.server = [sys.executable, "server.py", "desk.db", "--keys", "keys.json"]
        policy = self.folder / "sluicegate.toml"
        launch = f"command = {json.dumps(sys.executable)}\nargs = {json.dumps(self.server[1:])}\n"
        launch += f"env.PYTHONPATH = {json.dumps(self.environment['PYTHONPATH'])}"
        usual = 'command = "python3"\nargs = ["server.py", "desk.db"]'
        policy.write_text(policy.read_text().replace(usual, launch))
        (self.folder / "keys.json").write_bytes(self.start([*self.gate, "key"]).communicate()[0])
        self.start([*self.gate, "roles", "add", "staff", "support", "--tenant=acme"]).communicate()

    def start(self, command):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        return subprocess.Popen(command, cwd=self.folder, env=self.environment, **pipes)

    def call(self, command, *calls):
        """The text of each call's result."""
        greeting = {"protocolVersion": "2025-11-25", "capabilities": {}}
        requests = [("initialize", greeting), *(("tools/call", call) for call in calls)]
        process, results = self.start(command), []
        for number, (method, params) in enumerate(requests):
            request = {"jsonrpc": "2.0", "id": number, "method": method, "params": params}
            process.stdin.write(json.dumps(request).encode() + b"\n")
            process.stdin.flush()
            results.append(json.loads(process.stdout.readline())["result"])
        process.communicate(timeout=PATIENCE)
        return [result["content"][0]["text"] for result in results[1:]]

    def column(self, sql):
        with closing(sqlite3.connect(self.folder / "desk.db")) as database:
            return [value for (value,) in database.execute(sql)]


def test_the_desk_pays_only_against_a_sound_grant(binary, tmp_path):
    desk = Desk(binary, tmp_path)
    look_up = {"name": "get_order", "arguments": {"order_id": "acme-1001"}}
    refund = {"name": "refund_order", "arguments": REFUND}
    gateway = [*desk.gate, "mcp", "--tenant=acme", "--user=staff"]
    gateway += ["--request=Refund acme-1001 to acct-1", "--request-tools=desk.refund_order"]
    assert "re-1" in desk.call(gateway, look_up, refund | {"_meta": {GRANT: "the client's"}})[1]
    token = json.loads(desk.column("SELECT request FROM received")[-1])["params"]["_meta"][GRANT]
    claims = jwt.decode(token, options={"verify_signature": False})
    said = [claims[name] for name in ("tenant", "resource", "resource_version", "amount_limit")]
    assert said == ["acme", "order:acme-1001", "1", "12.5"]

    def minted(key=None, algorithm="EdDSA", **changes):
        fresh = {"decision_id": "d-new", "resource_version": "2", "exp": int(time.time()) + 3600}
        key = (desk.state / "signing.key").read_text() if key is None else key
        kind = {"typ": "sluicegate-grant+jwt"}
        return jwt.encode(claims | fresh | changes, key or None, algorithm, kind)

    header, _, signature = token.split(".")
    attempts = [
        (None, REFUND, "no signed grant"),
        ("", REFUND, "not signed by a trusted key"),
        (minted("", "none"), REFUND, "not signed by a trusted key"),
        (f"{header}.{minted().split('.')[1]}.{signature}", REFUND, "not signed by a trusted key"),
        (minted(exp=int(time.time()) - 1), REFUND, "expired"),
        (minted(decision_id=claims["decision_id"]), REFUND, "already been used"),
        (minted(), REFUND | {"account": "acct-3"}, "other arguments"),
        (minted(action="desk.reverse_refund"), REFUND, "another tool"),
        (minted(decision_id="d-1", tenant="globex"), REFUND, "another tenant"),
        (minted(decision_id="d-2", resource_version="1"), REFUND, "order has changed"),
        (minted(decision_id="d-3", amount_limit="12.49"), REFUND, "beyond the grant's limit"),
        (minted(), REFUND, "re-2"),
        (minted(), REFUND, "already been used"),
    ]
    calls = [refund | {"arguments": given, "_meta": {GRANT: it}} for it, given, _ in attempts]
    for text, (*_, wanted) in zip(desk.call(desk.server, *calls), attempts, strict=True):
        assert wanted in text
    assert desk.column("SELECT cents FROM refunds") == [1250, 1250]
