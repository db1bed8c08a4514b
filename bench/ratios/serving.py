"""Calls a second at `/mcp`, beside both programs that go by the name `mcp-proxy`."""

import http.client
import select
import socket
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from fractions import Fraction
from pathlib import Path

from .client import GREETING, INITIALIZED, VERSION, request
from .figures import Figure, Invalid, ensure, medians
from .stage import NODE, NODE_PEERS, TOOLS, UPSTREAM, Stage, policy, staged

CLIENTS = 64
SPELL = 2.0
HOST = "127.0.0.1"
# Its id and key are of one length, so that the head of a request can be written once.
CALL = (
    b'{"jsonrpc":"2.0","id":%d,"method":"tools/call",'
    b'"params":{"name":"lookup","arguments":{"key":"%d"}}}'
)
FIRST = 10**8


class Load:
    """Clients that each have a session and a connection, and call again as soon as they are
    answered. It writes and reads bare bytes, so that it leaves the processors to the server."""

    def __init__(self, port: int, tokens: list[str]) -> None:
        self.calls = 0
        self._port = port
        self._heads = [self._open_session(token) for token in tokens]

    def _open_session(self, token: str) -> bytes:
        headers = {
            "Host": f"{HOST}:{self._port}",
            "Authorization": f"Bearer {token}",
            "Content-Type": "application/json",
            "Accept": "application/json, text/event-stream",
        }
        connection = http.client.HTTPConnection(HOST, self._port)
        for body in [request(1, "initialize", GREETING), INITIALIZED, request(2, "tools/list", {})]:
            connection.request("POST", "/mcp", body, headers)
            response = connection.getresponse()
            said = response.read()
            ensure(response.status < 300, f"{body!r} got {response.status}: {said!r}")
            if session := response.getheader("Mcp-Session-Id"):
                headers |= {"Mcp-Session-Id": session, "MCP-Protocol-Version": VERSION}
        connection.close()
        headers["Content-Length"] = str(len(CALL % (FIRST, FIRST)))
        lines = ["POST /mcp HTTP/1.1", *(f"{name}: {value}" for name, value in headers.items())]
        return "\r\n".join([*lines, "", ""]).encode()

    def rate(self, spell: float = SPELL) -> float:
        with ExitStack() as stack:
            poller = stack.enter_context(select.epoll())
            clients = {}
            for head in self._heads:
                connection = stack.enter_context(socket.create_connection((HOST, self._port)))
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                poller.register(connection, select.EPOLLIN)
                clients[connection.fileno()] = connection, head
            awaited: dict[int, tuple[int, bytes]] = {}

            def call(client: int) -> None:
                self.calls += 1
                (connection, head), number = clients[client], FIRST + self.calls
                connection.sendall(head + CALL % (number, number))
                awaited[client] = number, b""

            before, began = self.calls, time.perf_counter()
            for client in clients:
                call(client)
            while awaited:
                ready = poller.poll(60)
                ensure(ready, "no answer came for a minute")
                for client, _ in ready:
                    number, reply = awaited.pop(client)
                    more = clients[client][0].recv(4096)
                    reply += more
                    if more and not _is_whole(reply):
                        awaited[client] = number, reply
                    elif b"served %d." % number not in reply:
                        raise Invalid(f"a call did not run: {reply!r}")
                    elif time.perf_counter() < began + spell:
                        call(client)
            return (self.calls - before) / (time.perf_counter() - began)


def _is_whole(reply: bytes) -> bool:
    head, _, body = reply.partition(b"\r\n\r\n")
    _, is_sized, rest = head.lower().partition(b"content-length:")
    return 0 < len(body) >= int(rest.split()[0]) if is_sized else body.endswith(b"\r\n0\r\n\r\n")


@contextmanager
def serving(stage: Stage, command: list[str]) -> Iterator[tuple[int, int]]:
    """Starts the command with a free port in place of `PORT`, and waits until it listens.
    Yields the port and the process id."""
    with socket.create_server((HOST, 0)) as taken:
        port = taken.getsockname()[1]
    with stage.start([word.replace("PORT", str(port)) for word in command]) as server:
        try:
            while True:
                ensure(server.poll() is None, f"{command} ended: {stage.complaints()}")
                with socket.socket() as probe:
                    if probe.connect_ex((HOST, port)) == 0:
                        break
                time.sleep(0.05)
            yield port, server.pid
        finally:
            server.terminate()


def measure(binary: Path) -> list[Figure]:
    place = ["--host", HOST, "--port", "PORT"]
    peers = {
        "PyPI": [str(TOOLS / "mcp-proxy/bin/mcp-proxy"), *place, "--log-level=ERROR", UPSTREAM],
        "npm": [NODE, str(NODE_PEERS / "mcp-proxy"), *place, "--", UPSTREAM],
    }
    # Shared, since the peers too have one upstream process for all their clients.
    with staged(binary, policy(shared=True)) as stage:
        tokens = [stage.run(stage.command("token", f"user-{n}")).strip() for n in range(CLIENTS)]
        with ExitStack() as stack:
            commands = [stage.command("serve", "--listen", f"{HOST}:PORT"), *peers.values()]
            servers = (stack.enter_context(serving(stage, each)) for each in commands)
            loads = [Load(port, tokens) for port, _ in servers]
            ours, *theirs = medians([load.rate for load in loads], rounds=7)
        stage.check_audit(loads[0].calls)
    work = f"HTTP calls a second, {CLIENTS} clients"
    return [
        Figure(work, f"`mcp-proxy` of {registry}", ours, rate, "", Fraction(15), is_floor=True)
        for registry, rate in zip(peers, theirs, strict=True)
    ]
