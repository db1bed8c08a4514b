"""The real Pi agent in a scratch home, with a scripted model and web sites on the loopback."""

import json
import subprocess
import sys
import threading

from developer import E2E, LONGEST_RUN, TOOLS, Home, Server

NODE = str(TOOLS / "node22/bin/node")
# The older one reads paths otherwise.
PACKAGES = {"1.11": "@earendil-works/pi-coding-agent", "1.10": "pi-1.10"}


class Model(Server):
    """Makes the calls of `script` in order. Its arguments may depend on the results so far."""

    def __init__(self):
        super().__init__("127.0.0.1")
        self.script = []
        self.results = []
        self.tools = []

    def answer(self, _, body):
        messages = json.loads(body)["messages"]
        self.tools = [tool["function"]["name"] for tool in json.loads(body).get("tools", [])]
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


class Developer(Home):
    """A home folder with Pi set up in it."""

    def __init__(self, binary, folder, model, version="1.11"):
        super().__init__(binary, folder)
        self.model, self._folder = model, folder
        package = TOOLS / "pi/node_modules" / PACKAGES[version]
        program = package / json.loads((package / "package.json").read_text())["bin"]["pi"]
        self.pi = [NODE, program, "--provider", "scripted", "--model", "m"]
        self.extension = self.home / ".pi/agent/extensions/sluicegate.ts"
        self.environment |= {"PI_OFFLINE": "1", "PI_TELEMETRY": "0"}
        provider = {"baseUrl": f"{model.url}/v1", "api": "openai-completions", "apiKey": "none"}
        providers = {"scripted": provider | {"models": [{"id": "m"}]}}
        self.write(".pi/agent/models.json", json.dumps({"providers": providers}))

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
        self.run(*self.pi, *options, "--print", prompt)
        assert len(self.model.results) == len(script), self.model.results
        return self.model.results

    def answers(self, script, choices):
        """Runs Pi with dialogs, and picks the option that starts with each choice in turn."""
        self.model.script, dialogs = script, []
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        command = [*self.pi, "--mode", "rpc"]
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
