"""The official conformance suite: whatever passes against a server passes through the gateway."""

import json
import re
import socket
import socketserver
import subprocess
import threading
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit

import pytest

import conformance_server
from binary import ROOT
from remote import hosting

TOOLS = ROOT / "target/tools"
SUITE = TOOLS / "conformance/node_modules/@modelcontextprotocol/conformance"

# The checks that the gateway means not to pass. docs/http.md gives the reason for each.
EXCEPTIONS = {
    "2025-11-25": {"server-sse-streams-functional"},
    "2026-07-28": {"sep-2322-ignore-unexpected-params", "sep-2322-missing-response-rerequests"},
}


def required(revision):
    listing = (SUITE / f"requirements/{revision}.yaml").read_text()
    return set(re.findall(r"- (\S+)", re.search(r"^server:\n((?: .*\n)+)", listing, re.M)[1]))


def run_suite(url, revision, folder):
    """The checks that passed and those that did not, each by its scenario and id."""
    command = [TOOLS / "node22/bin/node", SUITE / "dist/index.js", "server", "--url", url]
    command += ["--requirements", revision, "--output-dir", folder]
    subprocess.run(command, env={}, stdout=subprocess.DEVNULL, timeout=600)
    passed, missed = set(), {}
    for file in folder.glob("*/checks.json"):
        scenario = re.fullmatch(r"server-(.*)-\d{4}-\d\d-\d\dT.*", file.parent.name)[1]
        for check in json.loads(file.read_text()):
            if check["status"] == "SUCCESS":
                passed.add((scenario, check["id"]))
            elif check["status"] in ["FAILURE", "WARNING"]:
                missed[scenario, check["id"]] = check.get("errorMessage")
    return passed - missed.keys(), missed


@contextmanager
def with_token(url, token):
    """The suite sends no credentials, so this relay adds the header and changes nothing else."""
    line_end, target = b" HTTP/1.1\r\n", urlsplit(url)

    def copy(source, sink, edit=lambda data: data):
        with suppress(OSError):
            while data := source.recv(1 << 16):
                sink.sendall(edit(data))
        with suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)

    def relay(client, *_):
        with socket.create_connection((target.hostname, target.port)) as server:
            threading.Thread(target=copy, args=[server, client]).start()
            header = f"Authorization: Bearer {token}\r\n".encode()
            copy(client, server, lambda data: data.replace(line_end, line_end + header))

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), relay) as server:
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        try:
            yield f"http://127.0.0.1:{server.server_address[1]}/mcp"
        finally:
            server.shutdown()


@pytest.mark.filterwarnings("ignore::mcp.MCPDeprecationWarning")
@pytest.mark.parametrize("revision", EXCEPTIONS)
def test_the_conformance_suite_passes_through_the_gateway(gate, stack, tmp_path, revision):
    url = stack.enter_context(hosting(conformance_server.application()))
    direct, missed = run_suite(url, revision, tmp_path / "direct")
    scenarios = required(revision)
    assert {key: why for key, why in missed.items() if key[0] in scenarios} == {}
    assert scenarios <= {scenario for scenario, _ in direct}

    contracts = "".join(f"tools.{it}.effects = ['read']\n" for it in conformance_server.TOOLS)
    gate.add(f'[servers.fixture]\nurl = "{url}"\nsampling = true\n{contracts}')
    with with_token(gate.start().url, gate.cli("token")) as relayed:
        passed, missed = run_suite(relayed, revision, tmp_path / "guarded")
    # The suite also tries extensions, some of whose checks pass on any server.
    lost = {key for key in direct - passed if not key[0].startswith("tasks-")}
    lost |= {key for key in missed if key[0] in scenarios}
    assert {check for _, check in lost} == EXCEPTIONS[revision], {it: missed.get(it) for it in lost}
    manual = (ROOT / "docs/http.md").read_text()
    assert all(f"`{check}`" in manual for check in EXCEPTIONS[revision])
