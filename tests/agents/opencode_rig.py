"""The real OpenCode in a scratch home, with a scripted model."""

import json

from chat_model import ERRAND, Call, ChatHost
from developer import TOOLS


class OpenCode(ChatHost):
    name = "opencode"

    def set_up(self) -> None:
        options = {"baseURL": f"{self.model.url}/v1", "apiKey": "none"}
        provider = {"npm": "@ai-sdk/openai-compatible", "options": options, "models": {"m": {}}}
        self.settings = self.home / ".config/opencode/opencode.json"
        settings = {
            "$schema": "https://opencode.ai/config.json",
            "model": "scripted/m",
            "provider": {"scripted": provider},
            "snapshot": False,
        }
        self.write(self.settings, json.dumps(settings))
        self.environment |= {
            "OPENCODE_DISABLE_AUTOUPDATE": "1",
            "OPENCODE_DISABLE_DEFAULT_PLUGINS": "1",
            "OPENCODE_DISABLE_LSP_DOWNLOAD": "1",
            "OPENCODE_DISABLE_MODELS_FETCH": "1",
            # It would install the types for plugins.
            "npm_config_offline": "true",
        }

    def prompt(self, text: str, *options: str) -> None:
        [program] = TOOLS.glob("opencode/node_modules/*/bin/opencode")
        # An argument with a space in it would reach the model in quotes.
        self.run(program, "run", "--title", "Test", *options, *text.split())

    def add_tracker(self) -> None:
        self.amend(mcp={"my-tracker": {"type": "local", "command": self.tracker()}})

    def asks_tracker(self, tool: str, **arguments: str) -> Call:
        return f"my-tracker_{tool}", arguments

    def delegates(self) -> Call:
        return "task", {"description": "An errand", "subagent_type": "general", "prompt": ERRAND}

    def runs(self, command: str) -> Call:
        return "bash", {"command": command}

    def reads(self, path: str) -> Call:
        return "read", {"filePath": path}

    def writes(self, path: str, line: str) -> Call:
        return "write", {"filePath": path, "content": f"{line}\n"}
