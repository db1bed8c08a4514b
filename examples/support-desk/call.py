"""Stands in for the model: makes one tool call through the gateway, and prints what it is told."""

import argparse
import json
import subprocess
import sys
from pathlib import Path
from typing import Any

Json = dict[str, Any]
HERE = Path(__file__).resolve().parent


def ask(gateway: subprocess.Popen[str], method: str, params: Json) -> Json:
    request = {"jsonrpc": "2.0", "id": method, "method": method, "params": params}
    print(json.dumps(request), file=gateway.stdin, flush=True)
    for line in gateway.stdout or []:
        answer = json.loads(line)
        if answer.get("id") == method:
            result: Json = answer.get("result") or sys.exit(answer["error"]["message"])
            return result
    sys.exit("The gateway ended without an answer.")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="Other options, written as --name=value, go to `sluicegate mcp`.",
        allow_abbrev=False,
    )
    parser.add_argument("tool")
    parser.add_argument("arguments", type=json.loads, help="a JSON object")
    parser.add_argument("--key", help="an idempotency key")
    options, others = parser.parse_known_args()
    call = {"name": options.tool, "arguments": options.arguments}
    if options.key:
        call["_meta"] = {"dev.sluicegate/idempotency_key": options.key}

    command = ["sluicegate", "--config", "sluicegate.toml", "mcp", *others]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, cwd=HERE, stdin=pipe, stdout=pipe, encoding="utf-8") as gateway:
        ask(gateway, "initialize", {"protocolVersion": "2025-11-25", "capabilities": {}})
        result = ask(gateway, "tools/call", call)
    for part in result["content"]:
        print(part["text"])
    if receipt := result.get("_meta", {}).get("dev.sluicegate/execution"):
        print("Receipt:", json.dumps(receipt))


if __name__ == "__main__":
    main()
