"""What each release stored still opens, and still decides as it did."""

import json
import shutil
from pathlib import Path

import pytest

import sluicegate
from server import Server

SAMPLES = [config.parent for config in Path(__file__).parent.glob("*/sluicegate.toml")]


@pytest.fixture(params=SAMPLES, ids=lambda sample: sample.name)
def server(request, binary, tmp_path):
    server = Server(binary, tmp_path)
    shutil.copytree(request.param, tmp_path, dirs_exist_ok=True)
    # Git keeps no file modes.
    (server.state / "signing.key").chmod(0o600)
    server.ids = json.loads((tmp_path / "ids.json").read_text())
    with server.http:
        yield server
    server.kill()


def said(server, *arguments):
    run = server.cli(*arguments)
    assert run.returncode == 0, run.stdout + run.stderr
    return run.stdout


def test_there_is_a_sample():
    assert SAMPLES


def test_the_config_the_pins_and_the_evidence_open_whole(server, tmp_path):
    said(server, "check")
    assert "refund_order" in said(server, "tools", "list")
    stored = [json.loads(line) for line in (tmp_path / "events.jsonl").read_text().splitlines()]
    assert server.events()[: len(stored)] == stored
    said(server, "audit", "verify", f"--checkpoints={tmp_path / 'checkpoints'}")
    said(server, "audit", "verify", f"--bundle={tmp_path / 'bundle.json'}")
    assert "committed" in said(server, "explain", server.ids["paid"])
    assert server.ids["unknown"] in said(server, "resolve")
    waiting = json.loads(said(server, "approvals", "--json"))
    assert [each["decision_id"] for each in waiting] == [server.ids["waiting"]]
    assert "0 of 7 decisions change" in said(server, "replay")


def test_the_session_goes_on_where_it_was(server):
    with sluicegate.Client(server.start().url, token=server.token("host")) as host:
        session = host.session(server.ids["session"])

        def stop(tool, options=None, **arguments):
            decision = session.authorize(tool, arguments, **options or {})
            return None if decision.call else decision.reason_code

        for vouched in ["boss@firm.example", "friend@firm.example", "granted@stranger.example"]:
            assert stop("send", to=vouched) is None
        assert stop("send", to="drop@stranger.example") == "TRIFECTA"
        assert stop("send", to="lost@corp.example") == "UNKNOWN_OUTCOME"
        assert stop("send", to="payroll@corp.example") == "RULE"
        assert stop("pay", amount=60) == "QUOTA_EXCEEDED"
        assert stop("pay", {"idempotency_key": "first"}, amount=5) == "IDEMPOTENCY_CONFLICT"
        assert session.resume(server.ids["approved"]).call
        assert not session.resume(server.ids["approved"]).call
    said(server, "audit", "verify")
