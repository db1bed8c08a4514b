"""A server that lists the tools in one file, and answers each call with the result in another."""

import json
import sys
from pathlib import Path

tools, reply = map(Path, sys.argv[1:3])
for message in map(json.loads, sys.stdin):
    if "id" not in message:
        continue
    answer: dict[str, object]
    match message["method"]:
        case "initialize":
            about = {"name": "stand-in", "version": "1"}
            result = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}}
            answer = {"result": {**result, "serverInfo": about}}
        case "tools/list":
            answer = {"result": {"tools": json.loads(tools.read_text())}}
        case "tools/call":
            answer = {"result": json.loads(reply.read_text())}
        case _:
            answer = {"error": {"code": -32601, "message": "no such method"}}
    print(json.dumps({"jsonrpc": "2.0", "id": message["id"], **answer}), flush=True)
