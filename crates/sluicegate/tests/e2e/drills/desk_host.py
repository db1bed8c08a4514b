"""Keeps the support desk loaded, and forks it for each connection, until standard input ends."""

import contextlib
import os
import select
import socket
import sys
from pathlib import Path

sys.path.insert(0, str(Path.cwd()))

import server  # noqa: E402

listener = socket.create_server(("127.0.0.1", 0))
print(listener.getsockname()[1], flush=True)
while listener in select.select([listener, sys.stdin], [], [])[0]:
    connection, _ = listener.accept()
    if os.fork() == 0:
        try:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            for stream in (0, 1):
                os.dup2(connection.fileno(), stream)
            desk = server.Desk("desk.db")
            desk.db.execute("PRAGMA synchronous = OFF")
            server.serve(desk, lambda *_: None)
        finally:
            os._exit(0)
    connection.close()
with contextlib.suppress(ChildProcessError):
    while True:
        os.wait()
