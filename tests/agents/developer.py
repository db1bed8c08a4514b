"""What the rigs of all agents share: a scratch home with a project, and servers on the loopback."""

import json
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from binary import ROOT, scratch_environment

TOOLS = (ROOT / "target/tools").resolve()
E2E = ROOT / "crates/sluicegate/tests/e2e"
HOSTS = TOOLS / "hosts/node_modules/.bin"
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
        if self.headers.get("Transfer-Encoding") == "chunked":
            while size := int(self.rfile.readline(), 16):
                body += self.rfile.read(size + 2)[:-2].decode(errors="replace")
            self.rfile.readline()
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


class Home:
    """A home folder, and in it a project whose remote is a bare repository."""

    def __init__(self, binary, folder):
        self.binary = binary
        self.home = folder / "home"
        self.project = self.home / "app"
        self.remote = folder / "remote.git"
        self.config = self.home / ".config/sluicegate/sluicegate.toml"
        self.environment = scratch_environment(self.home)
        self.environment["PATH"] = f"{TOOLS}/node22/bin:{self.environment['PATH']}"
        self.write(".gitconfig", "[user]\nname = Developer\nemail = developer@corp.example\n")
        self.write("app/.gitignore", ".env\nnode_modules\ndist\n")
        self.shell(
            f"git init -qb main --bare {self.remote}; git init -qb main; git add .;"
            f"git commit -qm Start; git remote add origin {self.remote}; git push -q origin main"
        )

    def write(self, name, text):
        (self.home / name).parent.mkdir(parents=True, exist_ok=True)
        (self.home / name).write_text(text)

    def run(self, *command, given=""):
        done = subprocess.run(
            command,
            cwd=self.project,
            env=self.environment,
            input=given,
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

    def stops(self):
        """The tool and the leading reason of each call that was not let through."""
        stops = (event for event in self.audit("decision") if event["decision"] != "allow")
        return [(stop["action"].partition(".")[2], stop["reasons"][0]) for stop in stops]

    def without_contract(self, agent, tools):
        """Those of `tools` for which the agent's hook finds no contract."""
        by_plugin = dict.fromkeys(["openclaw", "opencode", "pi"], "tool_call")
        hook = (by_plugin | {"gemini": "BeforeTool"}).get(agent, "PreToolUse")
        event = {"hook_event_name": hook, "session_id": "contracts", "tool_input": {}}
        for tool in tools:
            self.run(self.binary, "hook", agent, given=json.dumps(event | {"tool_name": tool}))
        decided = {event["action"]: event["reasons"] for event in self.audit("decision")}
        return [tool for tool in tools if "NO_CONTRACT" in decided[f"{agent}.{tool}"]]

    def is_guarded(self, call):
        """Whether a hook saw this call. `doctor` must agree."""
        before = len(self.audit("decision"))
        self.types("Look.", [call])
        [agent] = json.loads(self.sluicegate("doctor", "--json"))["agents"]
        assert agent["hooks"] == (len(self.audit("decision")) > before), agent
        return agent["hooks"]
