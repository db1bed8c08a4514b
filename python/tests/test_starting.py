"""How the server gets its tokens and its address, and how it stops."""

from binary import PATIENCE

OPENING = ("/v1/sessions", {"user": "owner"})


def refusal(server, address="127.0.0.1:0"):
    run = server.cli("serve", "--listen", address)
    assert run.returncode != 0 and run.stdout == ""
    return run.stderr


def test_tokens_are_made_once_and_for_the_owner_alone(server):
    tokens = {role: server.token(role) for role in ["host", "approver"]}
    assert tokens["host"] != tokens["approver"]
    assert {(server.state / f"{role}.token").stat().st_mode & 0o777 for role in tokens} == {0o600}
    server.restart()
    server.send(tokens["host"], *OPENING)
    server.kill()

    (server.state / "approver.token").chmod(0o644)
    assert "chmod 600" in refusal(server)


def test_a_new_host_token_ends_the_old_one_and_its_agents(server):
    old = server.token("host")
    opened = server.send(old, *OPENING)
    content = (f"/v1/sessions/{opened['session_id']}/content", {"source": "a mail"})
    server.send(opened["agent_token"], *content)
    (server.state / "host.token").write_bytes(b"\xef\xbb\xbf" + b"n" * 32 + b"\r\n")
    server.restart()

    for token in old, opened["agent_token"]:
        server.send(token, *content, 401)
    server.send("n" * 32, *content)


def test_tokens_from_the_environment_must_be_long_and_distinct(unstarted):
    for host, approver, cause in [("short-secret", "a" * 32, "32"), ("a" * 32, "a" * 32, "same")]:
        unstarted.environment["SLUICEGATE_HOST_TOKEN"] = host
        unstarted.environment["SLUICEGATE_APPROVER_TOKEN"] = approver
        message = refusal(unstarted)
        assert cause in message and host not in message

    unstarted.environment["SLUICEGATE_HOST_TOKEN"] = "h" * 32
    server = unstarted.start()
    server.send("h" * 32, *OPENING)
    assert server.send("a" * 32, "/v1/approvals") == []
    assert list(server.state.glob("*.token")) == []


def test_a_bad_or_busy_address_names_the_remedy(server):
    assert "127.0.0.1:7584" in refusal(server, "nonsense")
    assert "--listen" in refusal(server, server.url.removeprefix("http://"))
    assert "[default: 127.0.0.1:" in server.cli("serve", "--help").stdout


def test_the_server_stops_cleanly_when_told_to(server):
    assert server.send(None, "/healthz") == {"status": "ok"}
    server.process.terminate()
    assert server.process.wait(PATIENCE) == 0
