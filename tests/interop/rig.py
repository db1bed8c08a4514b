"""The official reference servers, reached directly or through the real gateway."""

import json
import subprocess
import sys

import clients
from binary import PATIENCE, scratch_environment

# Writes each line to the file $0 before the server can see it.
TAP = """while IFS= read -r line; do
  printf '%s\\n' "$line" >>"$0"; printf '%s\\n' "$line"
done | "$@" """


def text(result):
    return "\n".join(block["text"] for block in result["content"] if block["type"] == "text")


def succeeded(result):
    assert not result.get("isError"), result
    return text(result)


def stopped(result, *reason_codes):
    """Checks that the monitor stopped the call, and returns its decision."""
    assert result.get("isError"), result
    decision = result["_meta"]["dev.sluicegate/decision"]
    assert decision["reason_code"] in reason_codes, result
    return decision


def node_server(name):
    return [
        clients.NODE,
        f"{clients.NODE_MODULES}/@modelcontextprotocol/server-{name}/dist/index.js",
    ]


class Rig:
    def __init__(self, binary, folder, kind, exit_stack):
        self.folder = folder
        self.kind = kind
        self.environment = scratch_environment(folder)
        self.files = folder / "files"
        self.files.mkdir()
        self.memory = folder / "memory.jsonl"
        self._config = folder / "sluicegate.toml"
        self._command = [binary, "--config", str(self._config)]
        self._exit_stack = exit_stack
        self._servers = {
            "filesystem": [*node_server("filesystem"), str(self.files)],
            "memory": ["env", f"MEMORY_FILE_PATH={self.memory}", *node_server("memory")],
            "everything": node_server("everything"),
            "git": [sys.executable, "-m", "mcp_server_git"],
            # With Node.js on its PATH, this server would have npm install Readability.js.
            "fetch": ["env", f"PATH={folder / 'empty'}", sys.executable]
            + ["-m", "mcp_server_fetch", "--allow-private-ips"],
        }

    def configure(self, settings="", wait="0s", **servers):
        """Writes a config. Each keyword names a server and holds the rest of its table."""
        lines = ["version = 1", settings, "[approvals]", f'wait = "{wait}"']
        for name, table in servers.items():
            arguments = ["-c", TAP, str(self.folder / f"{name}.tap"), *self._servers[name]]
            lines += [f"[servers.{name}]", 'command = "sh"', f"args = {json.dumps(arguments)}"]
            lines += [f'startup_timeout = "{PATIENCE}s"', table]
        self._config.write_text("\n".join(lines))

    def direct(self, server, sampling=False):
        return self._connect(self._servers[server], sampling)

    def gateway(self, *options, sampling=False):
        client = self._connect([*self._command, "mcp", *options], sampling)
        assert self.kind.endswith(client.request("era"))
        return client

    def disconnect(self):
        self._exit_stack.close()

    def cli(self, *arguments):
        return subprocess.run(
            [*self._command, *arguments],
            env=self.environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            text=True,
            timeout=PATIENCE,
            check=True,
        ).stdout

    def waiting(self):
        return [call["decision_id"] for call in json.loads(self.cli("approvals", "--json"))]

    def messages(self, server):
        """Every message that the gateway has sent to a server."""
        return [json.loads(line) for line in (self.folder / f"{server}.tap").open("rb")]

    def calls(self, server):
        """The name and arguments of every tool call that reached a server."""
        return [
            (message["params"]["name"], message["params"].get("arguments", {}))
            for message in self.messages(server)
            if message.get("method") == "tools/call"
        ]

    def git(self, *arguments):
        return subprocess.check_output(
            ["git", "-C", self.files, *arguments], env=self.environment, text=True
        )

    def _connect(self, command, sampling):
        launch = {"command": command[0], "args": command[1:], "cwd": str(self.files)}
        launch["env"] = self.environment
        return self._exit_stack.enter_context(clients.connect(self.kind, launch, sampling))
