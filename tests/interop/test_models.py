"""The model client, against scripted endpoints and the types of the providers' own SDKs."""

import json
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from binary import ROOT, scratch_environment

APIS = ["openai", "responses", "anthropic"]
THOUGHT = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "sealed"}
# An SDK's server takes a second to start, and this one starts for each answer.
NOTES = """
import json, sys
tool = {"name": "note", "inputSchema": {"type": "object"}}
about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "notes", "version": "1"}}
results = {
    "initialize": {"protocolVersion": "2025-11-25", **about},
    "tools/list": {"tools": [tool]},
    "tools/call": {"content": [{"type": "text", "text": "saved"}]},
}
for request in map(json.loads, sys.stdin):
    if request["method"] == "tools/call":
        with open("noted", "a") as file:
            file.write(request["params"]["arguments"]["text"])
    result = results.get(request["method"])
    reply = {"result": result} if result else {"error": {"code": -32601, "message": "unknown"}}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
"""
ADVICE = {
    "anthropic": {
        "max_tokens": "raise its `max_tokens`",
        "model_context_window_exceeded": "does not fit its context window",
        "schema_enforcement_failed": "did not fit the schema",
        "refusal": "declined",
        "pause_turn": "stopped with `pause_turn`",
        "stop_sequence": "stopped with `stop_sequence`",
    },
    "responses": {
        "max_output_tokens": "raise its `max_tokens`",
        "content_filter": "declined",
        "reasoning_deadline_exceeded": "lower `reasoning_effort`",
        "max_messages": "stopped with `max_messages`",
        "steered": "stopped with `steered`",
    },
    "openai": {"length": "raise its `max_tokens`", "content_filter": "declined"},
}


def said(text, **more):
    part = {"type": "output_text", "text": text, "annotations": []}
    message = {"type": "message", "id": "msg_1", "role": "assistant", "status": "completed"}
    return message | {"content": [part]} | more


def answer(api, text=None, stop=None):
    """Says `text`, or else calls the tool."""
    arguments = {"text": "milk"}
    function = {"name": "note", "arguments": json.dumps(arguments)}
    if api == "anthropic":
        use = {"type": "tool_use", "id": "toolu_1", "name": "note", "input": arguments}
        return {
            **{"id": "1", "type": "message", "role": "assistant", "model": "m"},
            "content": [{"type": "text", "text": text} if text else use],
            "stop_reason": stop or ("end_turn" if text else "tool_use"),
            "usage": {"input_tokens": 1, "output_tokens": 1},
        }
    if api == "openai":
        calls = None if text else [{"id": "call_1", "type": "function", "function": function}]
        message = {"role": "assistant", "content": text, "tool_calls": calls}
        choice = {"index": 0, "message": message, "finish_reason": stop or "stop"}
        head = {"id": "1", "object": "chat.completion", "created": 1, "model": "m"}
        return head | {"choices": [choice]}
    call = {"type": "function_call", "id": "fc_1", "call_id": "call_1", **function}
    return {
        **{"id": "1", "object": "response", "created_at": 1, "model": "m", "tools": []},
        **{"parallel_tool_calls": True, "tool_choice": "auto"},
        "status": "incomplete" if stop else "completed",
        "incomplete_details": {"reason": stop} if stop else None,
        "output": [THOUGHT, said("Working.", phase="commentary"), said(text) if text else call],
    }


@pytest.fixture
def agent(binary, tmp_path):
    """Runs `sluicegate agent` on scripted answers. Gives what it printed, and its requests."""
    requests, script = [], []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            requests.append(json.loads(self.rfile.read(int(self.headers["content-length"]))))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps(script[len(requests) - 1]).encode())

        def log_message(self, *_):
            pass

    def run(api, answers, options="reasoning_effort = 'low'"):
        requests.clear()
        script[:] = answers
        (tmp_path / "config.toml").write_text(f"""version = 2
            [models.default]
            url = "http://127.0.0.1:{server.server_port}"
            api = "{api}"
            model = "m"
            timeout = "50s"
            options = {{ {options} }}
            [servers.notes]
            command = "{sys.executable}"
            args = ["-Sc", {json.dumps(NOTES)}]
            tools.note = {{ effects = ["read"], returns.trust = "own" }}
            [[rules]]
            name = "on-task"
            judge = "Is this what was asked?"
            then = "deny"
        """)
        done = subprocess.run(
            [binary, "--config", "config.toml", "agent", "Note milk"],
            cwd=tmp_path,
            env=scratch_environment(tmp_path),
            capture_output=True,
            text=True,
        )
        return done.stdout + done.stderr, list(requests)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield run
        server.shutdown()


def test_a_tool_turn_and_a_verdict_fit_each_providers_types(agent, tmp_path):
    exchanges, sent = [], {}
    for api in APIS:
        answers = [answer(api), answer(api, '{"verdict": "yes"}'), answer(api, "It is noted.")]
        output, sent[api] = agent(api, answers)
        assert "It is noted." in output and "Working." not in output
        exchanges += [(api, *pair) for pair in zip(sent[api], answers, strict=True)]
    assert (tmp_path / "noted").read_text() == "milk" * 3

    first, verdict, last = sent["responses"]
    assert first["store"] is verdict["store"] is last["store"] is False
    assert first["reasoning"] == {"effort": "low"}
    assert verdict["text"]["format"]["strict"] and "tools" not in verdict
    assert last["input"][1:-1] == answer("responses")["output"]
    assert last["input"][-1]["call_id"] == "call_1"
    assert sent["openai"][0]["reasoning_effort"] == "low"
    assert sent["anthropic"][1]["output_config"].keys() == {"format", "effort"}

    checker = [ROOT / "target/tools/dojo/bin/python", Path(__file__).with_name("providers.py")]
    reasons = subprocess.check_output(checker, input=json.dumps(exchanges), text=True)
    advised = {*ADVICE["anthropic"], *ADVICE["responses"]}
    assert set(json.loads(reasons)) == advised | {"end_turn", "tool_use"}


def test_an_answer_that_is_not_whole_gets_its_own_advice_and_runs_nothing(agent, tmp_path):
    refusal = said("", content=[{"type": "refusal", "refusal": "No."}])
    failed = {"status": "failed", "error": {"code": "server_error", "message": "Oops"}}
    cases = [
        *[(api, answer(api, stop=it), ADVICE[api][it]) for api in APIS for it in ADVICE[api]],
        ("responses", answer("responses") | {"output": [refusal]}, "declined"),
        ("responses", answer("responses") | failed, "try again later"),
    ]
    for api, given, advice in cases:
        output, requests = agent(api, [given] * 3)
        assert advice in output
        assert len(requests) == (3 if "later" in advice else 1)
    assert not (tmp_path / "noted").exists()


def test_no_option_replaces_what_sluicegate_sends(agent):
    for option in ["store = true", "tools = []", "input = 'a'", "text.format.type = 'text'"]:
        output, requests = agent("responses", [], option)
        assert "config.toml:7:" in output and "no option can set" in output and not requests
