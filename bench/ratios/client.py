"""An MCP client on standard streams that does nothing but write and read while the clock runs."""

import json
import os
from pathlib import Path
from time import perf_counter
from typing import Self

from .figures import ensure
from .stage import Stage

VERSION = "2025-11-25"
GREETING = {
    "protocolVersion": VERSION,
    "capabilities": {},
    "clientInfo": {"name": "speed", "version": "1"},
}
INITIALIZED = b'{"jsonrpc":"2.0","method":"notifications/initialized"}\n'


def request(number: int, method: str, params: object) -> bytes:
    message = {"jsonrpc": "2.0", "id": number, "method": method, "params": params}
    return json.dumps(message, ensure_ascii=False).encode() + b"\n"


def tool_call(number: int, tool: str, key: str, **arguments: str) -> bytes:
    return request(number, "tools/call", {"name": tool, "arguments": {"key": key, **arguments}})


class Client:
    def __init__(self, stage: Stage, command: list[str]) -> None:
        self.calls = 0
        self.reply = b""
        self._stage = stage
        self._buffer = bytearray(1 << 16)
        began = perf_counter()
        self._process = stage.start(command)
        self.pid = self._process.pid
        assert self._process.stdin and self._process.stdout
        self._input, self._output = self._process.stdin.fileno(), self._process.stdout.fileno()
        self._exchange(request(-2, "initialize", GREETING))
        self._exchange(INITIALIZED + request(-1, "tools/list", {}))
        self.time_to_tools = perf_counter() - began
        self.tools = len(json.loads(self.reply)["result"]["tools"])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._process.communicate()

    def call(self, tool: str, key: str | None = None, **arguments: str) -> float:
        """The time of one round trip. Fails unless the answer is the upstream's own."""
        self.calls += 1
        key = key or str(self.calls)
        elapsed = self._exchange(tool_call(self.calls, tool, key, **arguments))
        is_served = f"served {key}.".encode() in self.reply[:200]
        ensure(is_served, f"`{tool}` did not run: {self.reply[:500]!r}")
        return elapsed

    def peak_memory(self) -> float:
        """In MB, and without the upstream's."""
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6

    def _exchange(self, message: bytes) -> float:
        buffer, filled = self._buffer, 0
        began = perf_counter()
        os.write(self._input, message)
        while filled == 0 or buffer[filled - 1] != ord("\n"):
            if filled == len(buffer):
                buffer.extend(bytes(filled))
            count = os.readv(self._output, [memoryview(buffer)[filled:]])
            if count == 0:
                ensure(False, f"{self._process.args!r} ended: {self._stage.complaints()}")
            filled += count
        elapsed = perf_counter() - began
        self.reply = bytes(memoryview(buffer)[:filled])
        return elapsed
