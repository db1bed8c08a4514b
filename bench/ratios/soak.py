"""Keeps a gateway and a server busy on loopback, and fails if their memory or descriptors grow."""

import argparse
import http.client
import json
import socket
import sys
import time
from contextlib import closing
from pathlib import Path
from statistics import median
from typing import IO, Any

from .client import GREETING, INITIALIZED, VERSION, request, tool_call
from .figures import ensure
from .stage import Stage, policy, staged

ROUNDS_A_SECOND = 25
STRETCHES = 5
# 5% of each one's resident size.
MOST_GROWTH_MB = {"mcp": 1.1, "serve": 1.5}
FUNCTION = '\n[tools.note]\neffects = ["write"]\nfixed_target = true\n'


class Gateway:
    def __init__(self, feed: IO[bytes] | None, replies: IO[bytes] | None) -> None:
        assert feed and replies
        self._feed, self._replies = feed, replies
        self._expect(request(0, "initialize", GREETING), "protocolVersion")
        self._expect(INITIALIZED + request(0, "tools/list", {}), "lookup")

    def work(self, number: int) -> None:
        key = str(number)
        self._expect(tool_call(number, "contacts", key), "served")
        self._expect(tool_call(number, "send", key, to=f"p{key}@corp.example"), "served")
        self._expect(tool_call(number, "send", key, to="x@stranger.example"), "isError")
        self._expect(tool_call(number, "lookup", "payroll"), "RULE")
        self._expect(b'{"jsonrpc":"2.0","id":1,"method":"ping","id":2}\n', "duplicate")

    def _expect(self, message: bytes, words: str) -> None:
        self._feed.write(message)
        self._feed.flush()
        reply = self._replies.readline()
        ensure(words.encode() in reply, f"{message!r} got {reply!r}")


class Server:
    """Each round has new connections and sessions, and its clients never say goodbye."""

    def __init__(self, stage: Stage, announcement: IO[bytes] | None) -> None:
        assert announcement
        self._address = ("127.0.0.1", int(announcement.readline().rpartition(b":")[2]))
        self._host = (stage.home / ".local/state/sluicegate/host.token").read_text().strip()
        self._client = stage.run(stage.command("token")).strip()

    def work(self, number: int) -> None:
        with closing(http.client.HTTPConnection(*self._address)) as connection:
            self._use_mcp(connection, number)
            self._use_api(connection)
            _post(connection, "/v1/sessions", f"wrong-{number}", b"{}", status=401)
        with socket.create_connection(self._address) as quitter:
            quitter.sendall(b"POST /mcp HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99\r\n\r\n{")

    def _use_mcp(self, connection: http.client.HTTPConnection, number: int) -> None:
        opened, _ = _post(connection, "/mcp", self._client, request(1, "initialize", GREETING))
        session = {"Mcp-Session-Id": opened["Mcp-Session-Id"], "MCP-Protocol-Version": VERSION}
        _post(connection, "/mcp", self._client, INITIALIZED, session, status=202)
        call = tool_call(2, "lookup", str(number))
        _, reply = _post(connection, "/mcp", self._client, call, session)
        ensure(b"served" in reply, f"{call!r} got {reply!r}")

    def _use_api(self, connection: http.client.HTTPConnection) -> None:
        def send(path: str, **fields: object) -> Any:
            return json.loads(_post(connection, path, self._host, json.dumps(fields).encode())[1])

        session = "/v1/sessions/" + send("/v1/sessions", user="owner")["session_id"]
        send(f"{session}/requests", text="Take a note", speaker="operator")
        decided = send(f"{session}/calls", tool="note")
        send(f"{session}/calls/{decided['decision_id']}/outcome", status="committed", result="ok")


def _post(
    connection: http.client.HTTPConnection,
    path: str,
    token: str,
    body: bytes,
    more: dict[str, str] | None = None,
    status: int = 200,
) -> tuple[http.client.HTTPMessage, bytes]:
    headers = {
        "Authorization": f"Bearer {token}",
        "Content-Type": "application/json",
        "Accept": "application/json, text/event-stream",
    }
    connection.request("POST", path, body, headers | (more or {}))
    response = connection.getresponse()
    said = response.read()
    ensure(response.status == status, f"{path} got {response.status}: {said!r}")
    return response.headers, said


def _usage(process: int) -> tuple[float, int]:
    """Allocated memory in MB, and open descriptors. The binary's own pages are left out, since the
    system drops them at will, which would hide growth."""
    folder = Path(f"/proc/{process}")
    resident = int((folder / "status").read_text().split("RssAnon:")[1].split()[0])
    return resident * 1024 / 1e6, len(list((folder / "fd").iterdir()))


def _report(name: str, samples: list[tuple[float, int]]) -> bool:
    """The first stretch fills caches, so growth is counted from the second."""
    size = len(samples) // STRETCHES
    stretches = [samples[at * size : (at + 1) * size] for at in range(STRETCHES)]
    memory = [median(sample[0] for sample in stretch) for stretch in stretches]
    descriptors = [median(sample[1] for sample in stretch) for stretch in stretches]
    print(f"| `{name}`, MB | " + " | ".join(f"{each:.1f}" for each in memory) + " |")
    print(f"| `{name}`, descriptors | " + " | ".join(f"{each:.0f}" for each in descriptors) + " |")
    is_memory_flat = memory[-1] <= memory[1] + MOST_GROWTH_MB[name]
    return is_memory_flat and descriptors[-1] <= descriptors[1] + 2


def main() -> int:
    parser = argparse.ArgumentParser(prog="bench/soak", description=__doc__)
    parser.add_argument("--binary", type=Path, required=True)
    parser.add_argument("--minutes", type=float, default=10)
    options = parser.parse_args()
    with (
        staged(options.binary.resolve(), policy() + FUNCTION) as stage,
        stage.start(stage.command("mcp")) as gateway,
        stage.start(stage.command("serve", "--listen", "127.0.0.1:0")) as server,
    ):
        try:
            doors = Gateway(gateway.stdin, gateway.stdout), Server(stage, server.stdout)
            samples: list[list[tuple[float, int]]] = []
            began = time.monotonic()
            while time.monotonic() < began + options.minutes * 60 or len(samples) < STRETCHES:
                for door in doors:
                    door.work(len(samples))
                time.sleep(max(0, began + len(samples) / ROUNDS_A_SECOND - time.monotonic()))
                samples.append([_usage(gateway.pid), _usage(server.pid)])
        finally:
            server.terminate()
        stage.run(stage.command("audit", "verify"))
    print(f"{len(samples)} rounds. The median in each fifth of the run:\n")
    print("| | " + " | ".join(str(at + 1) for at in range(STRETCHES)) + " |")
    print("|---" * (STRETCHES + 1) + "|")
    flat = [_report(name, [row[at] for row in samples]) for at, name in enumerate(["mcp", "serve"])]
    if not all(flat):
        bounds = ", ".join(f"{most} MB for `{name}`" for name, most in MOST_GROWTH_MB.items())
        print(f"error: memory grew by over {bounds}, or descriptors by over 2", file=sys.stderr)
    return 0 if all(flat) else 1


if __name__ == "__main__":
    sys.exit(main())
