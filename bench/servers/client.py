"""The least of an MCP client over stdio."""

import json
import os
import select
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Protocol

PATIENCE = 180


class Person(Protocol):
    def answer(self, question: Any) -> Any:
        """The result of an elicitation."""

    def look_around(self) -> None:
        """Called now and then while the server is silent."""


class Client:
    def __init__(
        self, process: subprocess.Popen[bytes], log: Path, folder: Path, person: Person | None
    ) -> None:
        assert process.stdin and process.stdout
        self._input, self._output = process.stdin, process.stdout.fileno()
        self._log, self._person, self._last, self._unread = log, person, 0, b""
        self._roots = {"roots": [{"uri": folder.resolve().as_uri()}]}

    def send(self, message: dict[str, Any]) -> None:
        self._input.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        self._input.flush()

    def request(self, method: str, params: dict[str, Any]) -> Any:
        self._last += 1
        self.send({"id": self._last, "method": method, "params": params})
        deadline = time.monotonic() + PATIENCE
        while line := self._line(deadline):
            message = json.loads(line) if line.startswith(b"{") else {}
            if self._person and message.get("method") == "elicitation/create":
                self.send({"id": message["id"], "result": self._person.answer(message["params"])})
            elif message.get("method") == "roots/list":
                self.send({"id": message["id"], "result": self._roots})
            elif message.get("id") == self._last and "method" not in message:
                if "error" in message:
                    raise RuntimeError(f"{method}: {message['error']}")
                return message["result"]
        raise RuntimeError(f"no answer to {method}:\n{self._log.read_text()[-2000:]}")

    def tools(self) -> list[Any]:
        return list(self.request("tools/list", {})["tools"])

    def call(self, tool: str, arguments: dict[str, Any]) -> Any:
        return self.request("tools/call", {"name": tool, "arguments": arguments})

    def _line(self, deadline: float) -> bytes | None:
        while b"\n" not in self._unread:
            if time.monotonic() > deadline:
                return None
            if select.select([self._output], [], [], 0.2)[0]:
                if not (more := os.read(self._output, 1 << 20)):
                    return None
                self._unread += more
            elif self._person:
                self._person.look_around()
        line, end, self._unread = self._unread.partition(b"\n")
        return line + end


def text(result: Any) -> str:
    return "\n".join(block.get("text", "") for block in result["content"])


@contextmanager
def connect(
    command: list[str], environment: dict[str, str], folder: Path, person: Person | None = None
) -> Iterator[Client]:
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
        ) as process,
    ):
        try:
            client = Client(process, log, folder, person)
            greeting = {
                "protocolVersion": "2025-06-18",
                "capabilities": {"roots": {}} | ({"elicitation": {}} if person else {}),
                "clientInfo": {"name": "bench", "version": "1"},
            }
            client.request("initialize", greeting)
            client.send({"method": "notifications/initialized"})
            yield client
        finally:
            # The end of its input lets a server close its browser.
            with suppress(subprocess.TimeoutExpired):
                process.communicate(timeout=2)
            process.kill()
