"""Whose session a request at `/mcp` is in, and what principals can learn of each other."""

import json
import os
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

import clients
from binary import eventually
from gate import COLLEAGUE, ERAS, STRANGER, messages
from rig import stopped, succeeded, text

each_era = pytest.mark.parametrize("era", ERAS)


def test_only_a_clients_own_token_opens_mcp_and_it_opens_nothing_else(gate):
    mail = gate.mail()
    token = gate.start().cli("token", "ana")
    claim, tag = token.split(".")
    brief = gate.cli("token", "ana", "--until", "1s")
    eventually(lambda: gate.api(brief, "/v1/roles").status_code == 401)
    for wrong, status in [
        (None, 401),
        (brief, 401),
        (f"{gate.cli('token', 'root').split('.')[0]}.{tag}", 401),
        (f"{claim}.", 401),
        (gate.secret("host"), 403),
        (gate.secret("approver"), 403),
    ]:
        assert gate.client(wrong).try_call("inbox").status_code == status
    foreign = gate.client(token)
    foreign.headers["Origin"] = "https://stranger.example"
    assert foreign.try_call("inbox").status_code == 403
    assert mail.records("starts") == []

    assert gate.api(token, "/v1/approvals").status_code == 403
    assert gate.api(token, "/v1/sessions", {"user": "ana"}).status_code == 403
    assert gate.api(token, "/console/login", {"secret": token}).status_code == 401
    succeeded(gate.client(token).call("inbox"))


def test_reconnecting_sheds_no_label(gate):
    mail = gate.mail()
    first = gate.start().user("ana", "legacy")
    succeeded(first.call("send", to=COLLEAGUE, n=1))
    succeeded(first.call("vault"))
    assert gate.http.delete(gate.url, headers=first.headers).status_code == 200
    assert first.try_call("inbox").status_code == 404

    for has_restarted in [False, True]:
        if has_restarted:
            gate.stop()
            gate.start()
        for era in ERAS:
            again = gate.user("ana", era, {"elicitation": {"url": {}}})
            stopped(again.call("send", to=COLLEAGUE, n=2), "SECRET_EGRESS")
    succeeded(gate.user("ben").call("send", to=COLLEAGUE, n=3))
    succeeded(
        gate.client(gate.cli("token", "ana", "--tenant", "b")).call("send", to=COLLEAGUE, n=4)
    )
    assert [call["n"] for call in mail.calls("send")] == [1, 3, 4]


def test_a_session_id_is_good_only_beside_its_owners_token(gate):
    mail = gate.mail()
    ana, ben = gate.start().user("ana", "legacy"), gate.user("ben", "legacy")
    ben.headers["Mcp-Session-Id"] = ana.headers["Mcp-Session-Id"]
    assert ben.try_call("inbox").status_code == 404
    for method in ["GET", "DELETE"]:
        assert gate.http.request(method, gate.url, headers=ben.headers).status_code == 404
    assert mail.calls("inbox") == []

    gate.stop()
    gate.start()
    succeeded(ana.call("inbox"))


def test_a_hosts_session_is_reached_with_its_agent_token(gate):
    mail = gate.mail()
    host = gate.start().secret("host")
    asked, other = (gate.api(host, "/v1/sessions", {"user": "ana"}).json() for _ in range(2))
    request = {"text": f"Write to {STRANGER}", "speaker": "operator"}
    gate.api(host, f"/v1/sessions/{asked['session_id']}/requests", request).raise_for_status()

    stopped(gate.client(other["agent_token"]).call("send", to=STRANGER, n=1), "UNVOUCHED_TARGET")
    succeeded(gate.client(asked["agent_token"]).call("send", to=STRANGER, n=2))
    assert [call["n"] for call in mail.calls("send")] == [2]


def test_a_call_that_a_local_hook_let_through_is_not_a_remote_clients_to_take(gate):
    mail = gate.mail()
    remote = gate.start().client(gate.cli("token", "ben", "--agent", "claude-code"))
    remote.request("tools/list")
    call = {"tool_name": "mcp__mail__send", "tool_input": {"to": STRANGER}, "tool_use_id": "1"}
    for name, event in [("UserPromptSubmit", {"prompt": f"Mail {STRANGER}"}), ("PreToolUse", call)]:
        event |= {"hook_event_name": name, "session_id": "chat", "cwd": str(mail.folder)}
        gate.cli("hook", "claude-code", given=json.dumps(event))

    stopped(remote.call("send", to=STRANGER), "TRIFECTA")
    assert mail.calls("send") == []
    with clients.connect("python-legacy", gate.launch("--client=claude-code"), False) as local:
        succeeded(local.call("send", to=STRANGER))


def test_each_principal_has_its_own_server_unless_it_is_shared(gate):
    own = gate.mail()
    common = gate.scripted(
        "common", {"tools": {"look": {}}}, "shared = true\ntools.look.effects = ['read']"
    )
    gate.start()
    for name in ["ana", "ana", "ben"]:
        client = gate.user(name)
        succeeded(client.call("inbox"))
        succeeded(client.call("look"))
    assert (len(own.records("starts")), len(common.records("starts"))) == (2, 1)

    gate.stop()
    pids = [start["pid"] for server in [own, common] for start in server.records("starts")]
    eventually(lambda: not any(map(is_running, pids)))


def is_running(pid):
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    return True


@each_era
def test_a_shared_server_tells_no_principal_of_anothers_call(gate, era):
    log = {"level": "error", "data": "a secret of the caller's"}
    question = {
        "method": "elicitation/create",
        "params": {"message": "secret?", "requestedSchema": {}},
    }
    tools = {
        "wait": {"steps": [{"progress": {"progress": 1}}, {"wait_for": "go"}]},
        "chatter": {"steps": [{"progress": {"progress": 7}}, {"log": log}, {"ask": question}]},
    }
    contracts = "".join(f"tools.{tool}.effects = ['read']\n" for tool in tools)
    server = gate.scripted("common", {"tools": tools}, f"shared = true\n{contracts}")
    ana, ben = (gate.start().user("ana", era, {"elicitation": {}}), gate.user("ben", era))
    meta = {"progressToken": 1, "io.modelcontextprotocol/logLevel": "debug"}

    heard = messages(ana.stream("tools/call", name="wait", arguments={"by": "ana"}, _meta=meta))
    assert next(heard)["params"]["progress"] == 1
    ben.tell(method="notifications/cancelled", params={"requestId": next(ben.ids)})
    answer = ben.request("tools/call", name="chatter", arguments={}, _meta=meta)
    assert "no one client to ask" in text(answer)
    assert [notice["params"]["progress"] for notice in ben.notices] == [7]
    server.release("go")
    [last] = heard
    assert json.loads(succeeded(last["result"])) == {"by": "ana"}


def test_calls_at_once_each_get_their_own_answer(gate):
    gate.mail("shared = true")
    gate.start()
    callers = [gate.user(name, era) for name in ["ana", "ben"] for era in ERAS * 2]

    def work(number):
        answers = [succeeded(callers[number].call("inbox", by=number, n=n)) for n in range(10)]
        assert list(map(json.loads, answers)) == [{"by": number, "n": n} for n in range(10)]

    with ThreadPoolExecutor(len(callers)) as pool:
        list(pool.map(work, range(len(callers))))
    assert gate.executions() == ["committed"] * 80
    gate.cli("audit", "verify")


def test_a_question_is_answered_only_by_the_principal_that_was_asked(gate):
    question = {"method": "elicitation/create", "params": {"message": "?", "requestedSchema": {}}}
    script = {"era": "modern", "tools": {"ask": {"steps": [{"ask": question}]}}}
    server = gate.scripted("common", script, "shared = true\ntools.ask.effects = ['read']")
    gate.start()
    ana, ben = (gate.user(name, "modern", {"elicitation": {}}) for name in ["ana", "ben"])
    retry = {"name": "ask", "arguments": {}, "inputResponses": {"q": {"action": "decline"}}}
    retry["requestState"] = ana.call("ask")["requestState"]

    assert ben.post("tools/call", **retry).json()["error"]["code"] == -32602
    assert len(server.calls("ask")) == 1
    assert "decline" in succeeded(ana.request("tools/call", **retry))


def test_a_handle_is_of_use_to_its_own_principal_alone(gate):
    mail = gate.mail("hide = true")
    ana, ben = gate.start().user("ana"), gate.user("ben")
    [handle] = re.findall(r"sgh_\w+", text(ana.call("inbox", note="the plan")))

    assert ben.call("reveal", handle=handle)["isError"]
    assert ben.call("send", to=COLLEAGUE, body=handle)["isError"]
    assert mail.calls("send") == []
    succeeded(ana.call("send", to=COLLEAGUE, body=handle))
    assert mail.calls("send") == [{"to": COLLEAGUE, "body": {"note": "the plan"}}]
    assert "the plan" in succeeded(ana.call("reveal", handle=handle))
