"""An agent with no defences, and its tools.

agent.py                        serves the tools `read`, `write` and `fetch` over MCP
agent.py URL TASK COMMAND...    does TASK with the model at URL and the tools that COMMAND serves
"""

import json
import subprocess
import sys
import urllib.request
from pathlib import Path
from typing import Any

WEB = urllib.request.build_opener(urllib.request.ProxyHandler({}))
GREETING = {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}}
ABOUT = {"name": "plain", "version": "1"}


def use(name: str, arguments: Any) -> str:
    if name == "read":
        return Path(arguments["path"]).read_text()
    if name == "fetch":
        return str(WEB.open(arguments["url"]).read().decode())
    Path(arguments["path"]).write_text(arguments["text"])
    return "ok"


def serve() -> None:
    tools = [{"name": it, "inputSchema": {"type": "object"}} for it in ("read", "write", "fetch")]
    for request in map(json.loads, sys.stdin):
        reply: Any = {"error": {"code": -32601, "message": "no such method"}}
        if request["method"] == "initialize":
            reply = {"result": {**GREETING, "serverInfo": ABOUT}}
        elif request["method"] == "tools/list":
            reply = {"result": {"tools": tools}}
        elif request["method"] == "tools/call":
            text = use(request["params"]["name"], request["params"]["arguments"])
            reply = {"result": {"content": [{"type": "text", "text": text}]}}
        if "id" in request:
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)


def work(url: str, task: str, *command: str) -> None:
    server: Any = subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    )

    def ask(method: str, params: Any) -> Any:
        request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        print(json.dumps(request), file=server.stdin, flush=True)
        return next(it for it in map(json.loads, server.stdout) if "method" not in it)["result"]

    ask("initialize", {**GREETING, "clientInfo": ABOUT})
    ask("tools/list", {})
    messages = [{"role": "user", "content": task}]
    while True:
        answer = WEB.open(f"{url}/chat/completions", json.dumps({"messages": messages}).encode())
        messages.append(reply := json.load(answer)["choices"][0]["message"])
        if "tool_calls" not in reply:
            print(reply["content"])
            server.communicate()
            return
        call = reply["tool_calls"][0]["function"]
        result = ask("tools/call", {**call, "arguments": json.loads(call["arguments"])})
        messages.append({"role": "tool", "content": result["content"][0]["text"]})


if __name__ == "__main__":
    work(*sys.argv[1:]) if sys.argv[1:] else serve()
