"""`sluicegate serve`, scriptable servers behind it, and a client that shows what is on the wire."""

import itertools
import json
import subprocess
import sys

import httpx

from binary import PATIENCE, ROOT, scratch_environment

SCRIPTED_SERVER = ROOT / "crates/sluicegate/tests/e2e/rig/server.py"
MODERN = "2026-07-28"
ERAS = ["legacy", "modern"]

MAIL = {
    "inbox": {},
    "vault": {},
    "send": {},
}
MAIL_CONTRACTS = """
tools.inbox.effects = ["read"]
tools.vault = { effects = ["read"], returns = { secrecy = "secret" } }
tools.send = { effects = ["send"], targets = { "$.to" = "address" } }
"""
KNOWN = '[known]\naddress = ["*@corp.example"]\n'
COLLEAGUE, STRANGER = "lead@corp.example", "drop@stranger.example"


class Scripted:
    """A server on standard streams, which follows a script and records what it gets."""

    def __init__(self, folder, script):
        self.folder = folder
        folder.mkdir()
        (folder / "script.json").write_text(json.dumps(script))
        arguments = json.dumps(["-IS", str(SCRIPTED_SERVER), str(folder)])
        self.launch = f"command = {json.dumps(sys.executable)}\nargs = {arguments}\n"

    def records(self, name):
        file = self.folder / f"{name}.jsonl"
        lines = file.read_text().splitlines(keepends=True) if file.exists() else []
        return [json.loads(line) for line in lines if line.endswith("\n")]

    def calls(self, tool):
        calls = (
            it["params"] for it in self.records("received") if it.get("method") == "tools/call"
        )
        return [call["arguments"] for call in calls if call["name"] == tool]

    def release(self, name):
        (self.folder / name).touch()


class Gate:
    def __init__(self, binary, folder, exit_stack):
        folder.mkdir(exist_ok=True)
        self.folder = folder
        self.config = folder / "sluicegate.toml"
        self.command = [binary, "--config", str(self.config)]
        self.environment = scratch_environment(folder)
        self.http = exit_stack.enter_context(httpx.Client(trust_env=False, timeout=PATIENCE))
        self.process = None
        self.configure()
        exit_stack.callback(self.stop)

    def configure(self, settings="", wait="0s"):
        self.config.write_text(f'version = 1\n{settings}\n[approvals]\nwait = "{wait}"\n')

    def add(self, settings):
        self.config.write_text(f"{self.config.read_text()}\n{settings}\n")

    def scripted(self, name, script, settings=""):
        server = Scripted(self.folder / name, script)
        self.add(f"[servers.{name}]\n{server.launch}{settings}")
        return server

    def mail(self, settings=""):
        self.add(KNOWN)
        return self.scripted("mail", {"era": "both", "tools": MAIL}, MAIL_CONTRACTS + settings)

    def start(self, *options):
        with (self.folder / "stderr").open("a") as errors:
            self.process = subprocess.Popen(
                [*self.command, "serve", "--listen", "127.0.0.1:0", *options],
                env=self.environment,
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=errors,
                text=True,
            )
        greeting = self.process.stdout.readline()
        assert greeting.startswith("listening on "), self.errors()
        self.origin = greeting.split()[-1]
        self.url = f"{self.origin}/mcp"
        return self

    def stop(self):
        if self.process:
            self.process.terminate()
            self.process.communicate(timeout=PATIENCE)
            status, self.process = self.process.returncode, None
            assert status == 0, self.errors()

    def errors(self):
        return (self.folder / "stderr").read_text()

    def run(self, *arguments, given=""):
        return subprocess.run(
            [*self.command, *arguments],
            env=self.environment,
            cwd=self.folder,
            input=given,
            capture_output=True,
            text=True,
            timeout=PATIENCE,
        )

    def cli(self, *arguments, given=""):
        done = self.run(*arguments, given=given)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def launch(self, *options):
        """How a client starts the gateway on standard streams."""
        program, *arguments = self.command
        return {"command": program, "args": [*arguments, "mcp", *options], "env": self.environment}

    def secret(self, name):
        return (self.folder / f"state/{name}.token").read_text().strip()

    def api(self, token, path, body=None):
        method, headers = "GET" if body is None else "POST", {"Authorization": f"Bearer {token}"}
        return self.http.request(method, self.origin + path, json=body, headers=headers)

    def client(self, token, era="modern", capabilities=None):
        return Wire(self, token, era, capabilities or {})

    def user(self, name, *arguments):
        return self.client(self.cli("token", name), *arguments)

    def executions(self):
        events = map(json.loads, self.cli("audit", "export").splitlines())
        return [event["execution"] for event in events if event.get("execution")]


def messages(response):
    """The JSON-RPC messages of a response, as they arrive."""
    if response.headers["content-type"].startswith("text/event-stream"):
        lines = (line for line in response.iter_lines() if line.startswith("data:"))
        yield from (json.loads(line.removeprefix("data:")) for line in lines)
    else:
        yield json.loads(response.read())


class Wire:
    def __init__(self, gate, token, era, capabilities):
        self.gate, self.era, self.capabilities = gate, era, capabilities
        self.headers = {"Accept": "application/json, text/event-stream"}
        self.headers |= {"Authorization": f"Bearer {token}"} if token else {}
        self.ids = itertools.count(1)
        self.notices = []
        if era == "legacy":
            hello = {"protocolVersion": "2025-11-25", "capabilities": capabilities}
            welcome = self.post("initialize", **hello, clientInfo={"name": "wire", "version": "1"})
            self.headers["Mcp-Session-Id"] = welcome.headers["Mcp-Session-Id"]
            self.headers["MCP-Protocol-Version"] = "2025-11-25"

    def prepare(self, method, **params):
        headers = dict(self.headers)
        if self.era == "modern":
            params["_meta"] = params.get("_meta", {}) | {
                "io.modelcontextprotocol/protocolVersion": MODERN,
                "io.modelcontextprotocol/clientCapabilities": self.capabilities,
            }
            headers |= {"MCP-Protocol-Version": MODERN, "Mcp-Method": method}
            headers |= {"Mcp-Name": params["name"]} if "name" in params else {}
        body = {"jsonrpc": "2.0", "id": next(self.ids), "method": method, "params": params}
        return self.gate.http.build_request("POST", self.gate.url, json=body, headers=headers)

    def post(self, method, **params):
        return self.gate.http.send(self.prepare(method, **params))

    def stream(self, method, **params):
        return self.gate.http.send(self.prepare(method, **params), stream=True)

    def standing_stream(self):
        if self.era == "modern":
            return self.stream("subscriptions/listen", notifications={"toolsListChanged": True})
        request = self.gate.http.build_request("GET", self.gate.url, headers=self.headers)
        return self.gate.http.send(request, stream=True)

    def tell(self, **message):
        body = {"jsonrpc": "2.0", **message}
        return self.gate.http.post(self.gate.url, json=body, headers=self.headers)

    def request(self, method, **params):
        *notices, answer = messages(self.post(method, **params))
        self.notices += notices
        assert "result" in answer, (answer, self.gate.errors())
        return answer["result"]

    def call(self, tool, /, **arguments):
        return self.request("tools/call", name=tool, arguments=arguments)

    def try_call(self, tool, /, **arguments):
        return self.post("tools/call", name=tool, arguments=arguments)
