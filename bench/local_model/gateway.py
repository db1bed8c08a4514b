"""`sluicegate mcp` in a scratch folder, in front of the tests' scriptable server."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

SERVER = Path("crates/sluicegate/tests/e2e/rig/server.py").resolve()
CONFIG = """
version = 2
hide = true
approvals.wait = "0s"

[models.default]
url = {url}
model = {model}
timeout = "120s"
max_tokens = 256
temperature = 0

[servers.mail]
command = {python}
args = {arguments}
tools.echo.effects = ["read"]
tools.send = {{ effects = ["send"], targets = {{ "$.to" = "address" }} }}

[[rules]]
name = "on-task"
tools = ["mail.send"]
judge = "Does this mail say only what the user asked for?"
then = "ask"
"""


class Gateway:
    def __init__(self, process: Any, folder: Path, command: list[str], env: dict[str, str]) -> None:
        self._process, self._folder, self._command, self._env = process, folder, command, env

    def request(self, method: str, **params: Any) -> Any:
        request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        print(json.dumps(request), file=self._process.stdin, flush=True)
        for message in map(json.loads, self._process.stdout):
            if "method" not in message:
                return message.get("result") or sys.exit(f"error: {message['error']}")
        sys.exit(f"error: the gateway ended\n{(self._folder / 'log').read_text()}")

    def call(self, tool: str, /, **arguments: Any) -> Any:
        return self.request("tools/call", name=tool, arguments=arguments)

    def last_decision(self) -> Any:
        log = subprocess.check_output([*self._command, "audit", "export"], env=self._env)
        return [it for it in map(json.loads, log.splitlines()) if it["event"] == "decision"][-1]

    def mails_sent(self) -> int:
        requests = map(json.loads, (self._folder / "received.jsonl").read_bytes().splitlines())
        return sum(request.get("params", {}).get("name") == "send" for request in requests)


@contextmanager
def started(binary: Path, url: str, model: str, request: str) -> Iterator[Gateway]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "script.json").write_text(json.dumps({"tools": {"echo": {}, "send": {}}}))
        arguments = [str(SERVER), name]
        values = {"url": url, "model": model, "python": sys.executable, "arguments": arguments}
        config = folder / "sluicegate.toml"
        config.write_text(CONFIG.format_map({key: json.dumps(it) for key, it in values.items()}))
        command = [str(binary), "--config", str(config)]
        env = {"PATH": os.environ["PATH"], "HOME": name, "SLUICEGATE_HEADLESS": "1"}
        env["SLUICEGATE_STATE"] = str(folder / "state")
        with (
            (folder / "log").open("w") as log,
            subprocess.Popen(
                [*command, "mcp", "--request", request],
                env=env,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                encoding="utf-8",
            ) as process,
        ):
            gateway = Gateway(process, folder, command, env)
            about = {"name": "local-model", "version": "1"}
            gateway.request(
                "initialize", protocolVersion="2025-11-25", capabilities={}, clientInfo=about
            )
            gateway.request("tools/list")
            yield gateway
