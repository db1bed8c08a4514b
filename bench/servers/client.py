"""The least of an MCP client over stdio."""

import json
import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Timer
from typing import Any

PATIENCE = 180


class Client:
    def __init__(self, process: subprocess.Popen[str], log: Path) -> None:
        self._process, self._log, self._last = process, log, 0

    def send(self, message: dict[str, Any]) -> None:
        print(json.dumps({"jsonrpc": "2.0", **message}), file=self._process.stdin, flush=True)

    def request(self, method: str, params: dict[str, Any]) -> Any:
        self._last += 1
        self.send({"id": self._last, "method": method, "params": params})
        watchdog = Timer(PATIENCE, self._process.send_signal, [signal.SIGKILL])
        watchdog.start()
        try:
            for line in self._process.stdout or []:
                message = json.loads(line) if line.startswith("{") else {}
                if message.get("id") == self._last and "method" not in message:
                    if "error" in message:
                        raise RuntimeError(f"{method}: {message['error']}")
                    return message["result"]
        finally:
            watchdog.cancel()
        raise RuntimeError(f"no answer to {method}:\n{self._log.read_text()[-2000:]}")

    def tools(self) -> list[Any]:
        return list(self.request("tools/list", {})["tools"])

    def call(self, tool: str, arguments: dict[str, Any]) -> Any:
        return self.request("tools/call", {"name": tool, "arguments": arguments})


def text(result: Any) -> str:
    return "\n".join(block.get("text", "") for block in result["content"])


@contextmanager
def connect(command: list[str], environment: dict[str, str], folder: Path) -> Iterator[Client]:
    log = Path(environment["HOME"]) / "server.log"
    with (
        log.open("a") as errors,
        subprocess.Popen(
            command,
            env=environment,
            cwd=folder,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=errors,
            text=True,
        ) as process,
    ):
        try:
            client = Client(process, log)
            about = {"name": "bench", "version": "1"}
            greeting = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": about}
            client.request("initialize", greeting)
            client.send({"method": "notifications/initialized"})
            yield client
        finally:
            process.terminate()
