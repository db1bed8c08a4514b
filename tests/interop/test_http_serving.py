"""The gateway does at `/mcp` what it does on standard streams, and gets HTTP right."""

import json

import pytest

from binary import eventually
from gate import COLLEAGUE, ERAS, STRANGER, messages
from rig import stopped, succeeded

each_era = pytest.mark.parametrize("era", ERAS)
SLOW = {"tools": {"pay": {"steps": [{"progress": {"progress": 1}}, {"wait_for": "go"}]}}}
PAYS = "tools.pay = { effects = ['write'], fixed_target = true }"


def start_paying(client):
    response = client.stream("tools/call", name="pay", arguments={}, _meta={"progressToken": 1})
    heard = messages(response)
    assert next(heard)["method"] == "notifications/progress"
    return response, heard


@each_era
def test_a_new_policy_counts_at_once_and_is_announced(gate, era):
    mail = gate.mail()
    client = gate.start().user("ana", era)
    succeeded(client.call("send", to=COLLEAGUE))
    heard = messages(client.standing_stream())
    gate.add('exclude = ["send"]')

    assert client.call("send", to=COLLEAGUE)["isError"]
    assert any(message["method"] == "notifications/tools/list_changed" for message in heard)
    assert [tool["name"] for tool in client.request("tools/list")["tools"]] == ["inbox", "vault"]
    assert len(mail.calls("send")) == 1


@each_era
def test_a_waiting_call_runs_once_when_it_is_approved(gate, era):
    mail = gate.mail()
    client = gate.start().user("ana", era)
    decision = stopped(client.call("send", to=STRANGER), "TRIFECTA")
    gate.cli("approve", decision["decision_id"], "--yes")
    stopped(gate.user("ben", era).call("send", to=STRANGER), "TRIFECTA")
    assert mail.calls("send") == []

    succeeded(client.call("send", to=STRANGER))
    stopped(client.call("send", to=STRANGER), "TRIFECTA")
    assert mail.calls("send") == [{"to": STRANGER}]


@each_era
@pytest.mark.parametrize("approve", [True, False])
def test_the_clients_user_approves_by_elicitation(gate, era, approve):
    gate.configure("[approvals.high]\nelicitation = true", wait="60s")
    mail = gate.mail()
    client = gate.start().user("ana", era, {"elicitation": {}})
    call = {"name": "send", "arguments": {"to": STRANGER}}
    answer = {"action": "accept", "content": {"approve": approve}}
    if era == "modern":
        asked = client.request("tools/call", **call)
        assert STRANGER in asked["inputRequests"]["approval"]["params"]["message"]
        call |= {"requestState": asked["requestState"], "inputResponses": {"approval": answer}}
        result = client.request("tools/call", **call)
    else:
        heard = messages(client.stream("tools/call", **call))
        assert client.tell(id=next(heard)["id"], result=answer).status_code == 202
        result = list(heard)[-1]["result"]
    assert bool(result.get("isError")) != approve
    assert len(mail.calls("send")) == approve


@each_era
def test_a_call_is_cancelled_as_its_era_says(gate, era):
    server = gate.scripted("bank", SLOW, PAYS)
    client = gate.start().user("ana", era)
    response, _ = start_paying(client)
    response.close()
    if era == "legacy":
        client.tell(method="notifications/cancelled", params={"requestId": 2})
    eventually(lambda: "notifications/cancelled" in json.dumps(server.records("received")))
    assert eventually(gate.executions) == ["unknown"]
    stopped(client.call("pay"), "UNKNOWN_OUTCOME")
    assert len(server.calls("pay")) == 1


@each_era
def test_a_stream_ends_with_its_token_and_a_running_call_does_not(gate, era):
    server = gate.scripted("bank", SLOW, PAYS)
    gate.start().user("ana", era).request("tools/list")
    client = gate.client(gate.cli("token", "ana", "--until", "4s"), era)
    _, heard = start_paying(client)
    list(messages(client.standing_stream()))
    eventually(lambda: client.post("tools/list").status_code == 401)
    server.release("go")
    succeeded(next(heard)["result"])


@each_era
def test_stopping_lets_a_running_call_finish(gate, era):
    server = gate.scripted("bank", SLOW, PAYS)
    client = gate.start().user("ana", era)
    standing, (_, heard) = client.standing_stream(), start_paying(client)
    gate.process.terminate()
    list(messages(standing))
    server.release("go")
    succeeded(next(heard)["result"])
    gate.process.wait()
    assert gate.executions() == ["committed"]


def test_a_request_that_could_be_read_two_ways_reaches_no_server(gate):
    mail = gate.mail()
    client = gate.start().user("ana")
    good = client.prepare("tools/call", name="inbox", arguments={})
    headers = {name: value for name, value in good.headers.items() if name != "content-length"}
    for changed, body, status in [
        ({"mcp-name": "send"}, good.content, 400),
        ({"mcp-method": "tools/list"}, good.content, 400),
        ({"mcp-protocol-version": "2025-11-25"}, good.content, 400),
        ({"content-type": "text/plain"}, good.content, 415),
        ({}, good.content.replace(b'"name"', b'"name":"send","name"'), 400),
        ({}, b"[" + good.content + b"]", 400),
        ({}, b"[" * 100_000, 400),
        ({}, b"", 400),
    ]:
        response = gate.http.post(gate.url, headers=headers | changed, content=body)
        assert (response.status_code, "error" in response.json()) == (status, True), changed
    assert gate.http.get(gate.url, headers=client.headers).status_code == 405
    assert mail.records("starts") == []
    succeeded(gate.http.send(good).json()["result"])
