"""The real GitHub Copilot CLI in a scratch home, offline and with a model of the user's own."""

import json

from chat_model import ERRAND, Call, ChatHost
from developer import TOOLS


class Copilot(ChatHost):
    name = "copilot"

    def set_up(self) -> None:
        self.settings = self.home / ".copilot/mcp-config.json"
        self.write(self.settings, json.dumps({"mcpServers": {}}))
        self.environment |= {
            "COPILOT_ALLOW_ALL": "true",
            "COPILOT_AUTO_UPDATE": "false",
            # It unpacks itself here, which is slow.
            "COPILOT_CACHE_HOME": str(TOOLS / "copilot/cache"),
            "COPILOT_MODEL": "m",
            "COPILOT_OFFLINE": "true",
            "COPILOT_PROVIDER_BASE_URL": f"{self.model.url}/v1",
        }

    def prompt(self, text: str, *options: str) -> None:
        [program] = TOOLS.glob("copilot/node_modules/@github/*/copilot")
        self.run(program, "--allow-all", *options, "--prompt", text)

    def add_tracker(self) -> None:
        command, *args = self.tracker()
        entry = {"type": "local", "command": command, "args": args, "tools": ["*"]}
        self.amend(mcpServers={"my-tracker": entry})

    def asks_tracker(self, tool: str, **arguments: str) -> Call:
        return f"my-tracker-{tool}", arguments

    def delegates(self) -> Call:
        named = {"name": "errand", "description": "An errand", "agent_type": "general-purpose"}
        return "task", named | {"prompt": ERRAND}

    def runs(self, command: str) -> Call:
        return "bash", {"command": command, "description": "Run it"}

    def reads(self, path: str) -> Call:
        return "view", {"path": str(self.project / path)}

    def writes(self, path: str, line: str) -> Call:
        # This tool makes no folders.
        (self.project / path).parent.mkdir(parents=True, exist_ok=True)
        return "create", {"path": str(self.project / path), "file_text": f"{line}\n"}
