"""A support desk as an MCP server on standard streams. Usage: server.py DATABASE [--keys FILE]

Without `--keys` it needs only Python's standard library. The tools are in `desk.py`, and the check
of signed grants is in `grants.py`; this file speaks the protocol.
"""

import json
import sys
from collections.abc import Callable
from decimal import Decimal
from pathlib import Path
from typing import Any

from desk import TOOLS, Desk, RefusedError

Json = dict[str, Any]
Check = Callable[[str, Json, object], None]

PROTOCOL_VERSION = "2025-11-25"
PARSE_ERROR, UNKNOWN_METHOD, INVALID_PARAMS = -32700, -32601, -32602


def call_tool(desk: Desk, check: Check, params: Json) -> Json:
    name, arguments = params["name"], params.get("arguments", {})
    token = params.get("_meta", {}).get("dev.sluicegate/grant")
    try:
        result = desk.run(name, arguments, lambda: check(name, arguments, token))
    except RefusedError as refusal:
        return {"content": [{"type": "text", "text": str(refusal)}], "isError": True}
    return {"content": [{"type": "text", "text": json.dumps(result)}], "structuredContent": result}


def answer(desk: Desk, check: Check, request: Json, line: str) -> Json:
    params = request.get("params", {})
    match request["method"]:
        case "initialize":
            return {
                "result": {
                    "protocolVersion": PROTOCOL_VERSION,
                    "capabilities": {"tools": {}},
                    "serverInfo": {"name": "support-desk", "version": "1"},
                }
            }
        case "ping":
            return {"result": {}}
        case "tools/list":
            return {"result": {"tools": [{"name": name} | tool for name, tool in TOOLS.items()]}}
        case "tools/call":
            desk.note_received(line)
            if params.get("name") not in TOOLS:
                return failure(INVALID_PARAMS, "unknown tool")
            return {"result": call_tool(desk, check, params)}
        case _:
            return failure(UNKNOWN_METHOD, "unknown method")


def failure(code: int, message: str) -> Json:
    return {"error": {"code": code, "message": message}}


def send(request_id: Any, response: Json) -> None:
    print(json.dumps({"jsonrpc": "2.0", "id": request_id} | response), flush=True)


def main() -> None:
    match sys.argv[1:]:
        case [database]:
            serve(Desk(database), lambda *_: None)
        case [database, "--keys", keys]:
            from grants import Checkpost

            desk = Desk(database)
            serve(desk, Checkpost(desk, Path(keys)).check)
        case _:
            sys.exit("usage: server.py DATABASE [--keys FILE]")


def serve(desk: Desk, check: Check) -> None:
    for received in sys.stdin.buffer:
        try:
            line = received.decode()
            message = json.loads(line, parse_float=Decimal)
        except ValueError:
            send(None, failure(PARSE_ERROR, "not JSON"))
            continue
        if isinstance(message, dict) and "method" in message and "id" in message:
            send(message["id"], answer(desk, check, message, line))


if __name__ == "__main__":
    main()
