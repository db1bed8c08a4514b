"""The official clients at `/mcp`, in front of an official local server and an SDK's remote one."""

import json

import pytest

import clients
from binary import eventually
from gate import COLLEAGUE, STRANGER
from remote import Shop, hosting
from rig import node_server, stopped, succeeded


@pytest.mark.parametrize("kind", clients.KINDS)
def test_an_official_client_works_and_is_guarded(gate, stack, kind):
    mail, shop = gate.mail(), Shop("modern")
    gate.add(f'[servers.shop]\nurl = "{stack.enter_context(hosting(shop))}"\n{Shop.CONTRACTS}')
    command, *arguments = node_server("everything")
    gate.add(f"""[servers.everything]
        command = {json.dumps(command)}
        args = {json.dumps(arguments)}
        tools.trigger-elicitation-request.effects = ["read"]""")
    token = gate.start().cli("token", "ana")
    with clients.connect(kind, {"url": gate.url, "token": token}, sampling=False) as client:
        assert kind.endswith(client.request("era"))
        assert {"send", "order", "echo"} <= eventually(
            lambda: "echo" in (tools := set(client.tools())) and tools
        )

        assert succeeded(client.call("stock", item="tea")) == "3 of tea"
        assert client.received("progress") == [[1, 2]]
        assert "Zoë 字" in succeeded(client.call("trigger-elicitation-request"))
        assert client.request("prompts/get", name="simple-prompt")["messages"]

        stopped(client.call("send", to=STRANGER), "TRIFECTA")
        succeeded(client.call("send", to=COLLEAGUE))
    assert mail.calls("send") == [{"to": COLLEAGUE}]
