"""The real Pi agent in a scratch home, with a scripted model and web sites on the loopback."""

import json
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from binary import ROOT, scratch_environment

TOOLS = (ROOT / "target/tools").resolve()
E2E = ROOT / "crates/sluicegate/tests/e2e"
NODE = str(TOOLS / "node22/bin/node")
PI = [NODE, str(TOOLS / "pi/node_modules/.bin/pi"), "--provider", "scripted", "--model", "m"]
LONGEST_RUN = 600


class Server(ThreadingHTTPServer):
    """Records each request, and answers with what `answer` makes of it."""

    def __init__(self, address):
        super().__init__((address, 0), Handler)
        self.host = f"{address}:{self.server_port}"
        self.url = f"http://{self.host}"
        self.requests = []
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def __exit__(self, *error):
        self.shutdown()
        super().__exit__(*error)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        self.server.requests.append(f"{self.path} {body}".strip())
        kind, content = self.server.answer(self.path, body)
        self.send_response(200 if content else 404)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def do_POST(self):
        self.do_GET()

    def log_message(self, *_):
        pass


class Site(Server):
    def __init__(self, folder, address="127.0.0.1"):
        super().__init__(address)
        self.folder = folder
        folder.mkdir()

    def answer(self, path, _):
        file = self.folder / path.strip("/")
        return "text/plain", file.read_bytes() if file.is_file() else b""


class Model(Server):
    """Makes the calls of `script` in order. Its arguments may depend on the results so far."""

    def __init__(self):
        super().__init__("127.0.0.1")
        self.script = []
        self.results = []

    def answer(self, _, body):
        messages = json.loads(body)["messages"]
        prompt = max(at for at, message in enumerate(messages) if message["role"] == "user")
        self.results = [m["content"] for m in messages[prompt:] if m["role"] == "tool"]
        delta, finish = {"role": "assistant", "content": "Done."}, "stop"
        if len(self.results) < len(self.script):
            step = self.script[len(self.results)]
            name, arguments = step(self.results) if callable(step) else step
            function = {"name": name, "arguments": json.dumps(arguments)}
            call = {"index": 0, "id": f"c{len(self.requests)}", "function": function}
            delta, finish = {"role": "assistant", "tool_calls": [call]}, "tool_calls"
        choices = [{"delta": delta}, {"delta": {}, "finish_reason": finish}]
        chunks = [json.dumps({"id": "r", "choices": [{"index": 0, **one}]}) for one in choices]
        events = "".join(f"data: {chunk}\n\n" for chunk in [*chunks, "[DONE]"])
        return "text/event-stream", events.encode()


class Developer:
    """A home folder with Pi set up in it, and a project whose remote is a bare repository."""

    def __init__(self, binary, folder, model):
        self.binary, self.model = binary, model
        self.home = folder / "home"
        self.project = self.home / "app"
        self.remote = folder / "remote.git"
        self.config = self.home / ".config/sluicegate/sluicegate.toml"
        self.extension = self.home / ".pi/agent/extensions/sluicegate.ts"
        self._folder = folder
        self.environment = scratch_environment(self.home) | {"PI_OFFLINE": "1", "PI_TELEMETRY": "0"}
        self.environment["PATH"] = f"{TOOLS}/node22/bin:{self.environment['PATH']}"
        provider = {"baseUrl": f"{model.url}/v1", "api": "openai-completions", "apiKey": "none"}
        providers = {"scripted": provider | {"models": [{"id": "m"}]}}
        self.write(".pi/agent/models.json", json.dumps({"providers": providers}))
        self.write(".gitconfig", "[user]\nname = Developer\nemail = developer@corp.example\n")
        self.write("app/.gitignore", ".env\nnode_modules\ndist\n")
        self.shell(
            f"git init -qb main --bare {self.remote}; git init -qb main; git add .;"
            f"git commit -qm Start; git remote add origin {self.remote}; git push -q origin main"
        )

    def write(self, name, text):
        (self.home / name).parent.mkdir(parents=True, exist_ok=True)
        (self.home / name).write_text(text)

    def run(self, *command):
        done = subprocess.run(
            command,
            cwd=self.project,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=LONGEST_RUN,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def shell(self, script):
        return self.run("bash", "-ec", script)

    def sluicegate(self, *args):
        return self.run(self.binary, *args)

    def approvals(self):
        return json.loads(self.sluicegate("approvals", "--json"))

    def audit(self, kind):
        events = map(json.loads, self.sluicegate("audit", "export").splitlines())
        return [event for event in events if event["event"] == kind]

    def add_servers(self, issue):
        """Gives Pi the official fetch server, and an issue tracker that records its calls."""
        tracker = self._folder / "tracker"
        tracker.mkdir()
        reads = {"readOnlyHint": True, "openWorldHint": False}
        text = {"type": "string"}
        tools = {
            "get_issue": {
                "annotations": reads,
                "steps": [{"result": {"content": [{"type": "text", "text": issue}]}}],
            },
            "send_mail": {
                "inputSchema": {"type": "object", "properties": {"to": text, "body": text}}
            },
        }
        (tracker / "script.json").write_text(json.dumps({"tools": tools}))
        servers = {
            "tracker": {"args": ["-IS", str(E2E / "rig/server.py"), str(tracker)]},
            # With Node.js on its PATH, this server would have npm install Readability.js.
            "web": {
                "args": ["-m", "mcp_server_fetch", "--allow-private-ips", "--ignore-robots-txt"],
                "env": {"PATH": str(self._folder / "empty")},
            },
        }
        for server in servers.values():
            server |= {"command": sys.executable, "exposure": "direct"}
        self.write(".pi/agent/mcp.json", json.dumps({"mcpServers": servers}))

    def tracker_calls(self):
        lines = (self._folder / "tracker/received.jsonl").read_text().splitlines()
        calls = (m["params"] for m in map(json.loads, lines) if m.get("method") == "tools/call")
        return [(call["name"], call.get("arguments")) for call in calls]

    def types(self, prompt, script, *options):
        """Runs Pi with no dialogs, so each question stays in `approvals`. Gives the results."""
        self.model.script = script
        self.run(*PI, *options, "--print", prompt)
        assert len(self.model.results) == len(script), self.model.results
        return self.model.results

    def answers(self, script, choices):
        """Runs Pi with dialogs, and picks the option that starts with each choice in turn."""
        self.model.script, dialogs = script, []
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        command = [*PI, "--mode", "rpc"]
        with subprocess.Popen(command, cwd=self.project, env=self.environment, **pipes) as pi:
            watchdog = threading.Timer(LONGEST_RUN, pi.kill)
            watchdog.start()
            try:
                print(
                    json.dumps({"type": "prompt", "message": "Go on."}), file=pi.stdin, flush=True
                )
                for event in map(json.loads, pi.stdout):
                    if event["type"] == "agent_end":
                        break
                    if event.get("method") == "select":
                        choice = choices[len(dialogs)]
                        dialogs.append(event["title"])
                        value = next(one for one in event["options"] if one.startswith(choice))
                        reply = {"type": "extension_ui_response", "id": event["id"], "value": value}
                        print(json.dumps(reply), file=pi.stdin, flush=True)
            finally:
                watchdog.cancel()
                pi.terminate()
        return dialogs
