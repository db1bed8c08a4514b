"""The package starts a server of its own. `scripts/check-release` does the same from a wheel."""

from pathlib import Path

import pytest

import sluicegate
from binary import ROOT, scratch_environment

CONFIG = ROOT / "python/examples/mail_agent.toml"


@pytest.fixture(autouse=True)
def on_path(binary, tmp_path, monkeypatch):
    for name, value in (scratch_environment(tmp_path) | {"PATH": Path(binary).parent}).items():
        monkeypatch.setenv(name, str(value))


def test_the_server_guards_calls_and_ends_with_its_block(tmp_path):
    with sluicegate.serve(CONFIG, state=tmp_path / "own") as server:
        host = sluicegate.Client(server.url, token=server.host_token)
        session = host.open_session("owner")
        assert session.authorize("read_inbox", {}).call
        assert not session.authorize("send_mail", {"to": "drop@stranger.example"}).call
        assert server.host_token not in repr(server)
    assert (tmp_path / "own/sluicegate.db").exists() and not (tmp_path / "state").exists()
    with host, pytest.raises(sluicegate.Unavailable):
        host.open_session("owner")


def test_a_server_that_cannot_start_says_why(tmp_path, monkeypatch):
    (tmp_path / "bad.toml").write_text("version = 1\nmdoe = 'strict'\n")
    with pytest.raises(sluicegate.Unavailable, match=r"bad.toml:2:1: unknown key `mdoe`"):
        sluicegate.serve(tmp_path / "bad.toml").__enter__()
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(sluicegate.Unavailable, match="wheel"):
        sluicegate.serve(CONFIG).__enter__()
