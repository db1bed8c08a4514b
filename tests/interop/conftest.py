import threading
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

import clients
from gate import Gate
from issuer import Issuer
from rig import Rig


@pytest.fixture(params=clients.KINDS)
def rig(request, binary, tmp_path):
    """Runs the test once with each official client."""
    with ExitStack() as exit_stack:
        yield Rig(binary, tmp_path.resolve(), request.param, exit_stack)


@pytest.fixture
def stack():
    with ExitStack() as exit_stack:
        yield exit_stack


@pytest.fixture
def gate(binary, tmp_path, stack):
    """`sluicegate serve`, not yet started. It stops before the servers on `stack` do."""
    with ExitStack() as exit_stack:
        yield Gate(binary, tmp_path.resolve(), exit_stack)


@pytest.fixture
def issuer(stack):
    return stack.enter_context(Issuer())


@pytest.fixture
def repository(rig):
    """Makes the rig's folder a git repository with one commit, and returns its path."""
    rig.git("init", "--quiet", "--initial-branch=main")
    rig.git("config", "user.name", "Maintainer")
    rig.git("config", "user.email", "maintainer@corp.example")
    (rig.files / "README.md").write_text("A project.\n")
    rig.git("add", ".")
    rig.git("commit", "--quiet", "--message=Start")
    return str(rig.files)


class Site(ThreadingHTTPServer):
    """A loopback web site that remembers what was asked of it."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Page)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.article = "Tides turn twice a day."
        self.visits = []


class Page(BaseHTTPRequestHandler):
    def do_GET(self):
        if self.path == "/robots.txt":
            self.send_error(404)
            return
        self.server.visits.append(self.path)
        self.send_response(200)
        self.send_header("Content-Type", "text/html; charset=utf-8")
        self.end_headers()
        self.wfile.write(f"<html><body><p>{self.server.article}</p></body></html>".encode())


@pytest.fixture
def site():
    with Site() as server:
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        yield server
        server.shutdown()
