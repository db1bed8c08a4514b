"""The real OpenClaw in a scratch home, with a scripted model. The project is its workspace."""

import json
import socket
import subprocess
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager

from chat_model import Call, ChatHost
from developer import LONGEST_RUN, TOOLS
from telegram import OWNER, Telegram

PACKAGES = TOOLS / "openclaw/node_modules"


class OpenClaw(ChatHost):
    name = "openclaw"

    def set_up(self) -> None:
        models = [{"id": "m", "name": "m", "contextWindow": 1_000_000}]
        provider = {"baseUrl": f"{self.model.url}/v1", "api": "openai-completions"}
        defaults = {
            "workspace": str(self.project),
            "skipBootstrap": True,
            "heartbeat": {"every": "0m"},
        }
        self.settings = self.home / ".openclaw/openclaw.json"
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        settings = {
            "cron": {"enabled": False},
            "gateway": {
                "auth": {"mode": "none"},
                "bind": "loopback",
                "controlUi": {"enabled": False},
                "http": {"endpoints": {"chatCompletions": {"enabled": True}}},
                "mode": "local",
                "port": self.port,
                "reload": {"mode": "off"},
            },
            "agents": {"defaults": defaults | {"model": {"primary": "scripted/m"}}},
            "logging": {"file": str(self.home / "openclaw.log")},
            "models": {
                "catalogRefresh": {"enabled": False},
                "providers": {"scripted": provider | {"apiKey": "none", "models": models}},
            },
            # Its other plugins only slow the start.
            "plugins": {"allow": ["memory-core"], "slots": {"memory": "none"}},
            "update": {"checkOnStart": False},
        }
        self.write(self.settings, json.dumps(settings))
        [node] = PACKAGES.glob("node-*/bin/node")
        self.program = [node, PACKAGES / "openclaw/openclaw.mjs"]
        self.environment |= {
            "DO_NOT_TRACK": "1",
            "NODE_COMPILE_CACHE": str(TOOLS / "openclaw/cache"),
            "OPENCLAW_DISABLE_BONJOUR": "1",
            "OPENCLAW_NO_AUTO_UPDATE": "1",
            "OPENCLAW_NO_RESPAWN": "1",
            "OPENCLAW_SKIP_CANVAS_HOST": "1",
            "OPENCLAW_SKIP_CHANNELS": "1",
        }

    def prompt(self, text: str, *options: str) -> None:
        """Writes to the gateway as the owner, unless an option says "stranger" or "history"."""
        # After `init --undo` the gateway would have to start again.
        if "sluicegate" not in json.loads(self.settings.read_text())["plugins"]["allow"]:
            self.stop_gateway()
            self.run(*self.program, "agent", "--local", "--agent", "main", "--message", text)
            return
        turns = [("assistant", text), ("user", "Go on.")] if "history" in options else []
        messages = [{"role": role, "content": it} for role, it in turns or [("user", text)]]
        body = {"model": "openclaw", "messages": messages}
        scopes = "operator.write" if "stranger" in options else "operator.write,operator.admin"
        headers = {"Content-Type": "application/json", "x-openclaw-scopes": scopes}
        url = f"http://127.0.0.1:{self.port}/v1/chat/completions"
        request = urllib.request.Request(url, json.dumps(body).encode(), headers)
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        direct.open(request, timeout=LONGEST_RUN).read()

    @contextmanager
    def gateway(self) -> Iterator[None]:
        log = self.home / "gateway.log"
        with log.open("w") as output:
            self.process = subprocess.Popen(
                [*self.program, "gateway", "run"],
                cwd=self.home,
                env=self.environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        try:
            deadline = time.monotonic() + LONGEST_RUN
            while "] ready" not in log.read_text():
                assert self.process.poll() is None and time.monotonic() < deadline, log.read_text()
                time.sleep(0.1)
            yield
        finally:
            self.stop_gateway()

    def stop_gateway(self) -> None:
        self.process.terminate()
        self.process.wait()

    def add_chat(self, chat: Telegram) -> None:
        channel = {
            "allowFrom": [OWNER],
            "apiRoot": chat.url,
            "botToken": "1:fake",
            "commands": {"native": False},
            "dmPolicy": "allowlist",
            "streaming": {"mode": "off"},
        }
        self.amend(
            channels={"telegram": channel},
            commands={"ownerAllowFrom": [f"telegram:{OWNER}"]},
            plugins={"allow": ["telegram"], "slots": {"memory": "none"}},
            # Otherwise the chat goes on in the conversation of the command line.
            session={"dmScope": "per-channel-peer"},
        )
        del self.environment["OPENCLAW_SKIP_CHANNELS"]

    def add_tracker(self) -> None:
        command, *args = self.tracker()
        self.amend(mcp={"servers": {"my-tracker": {"command": command, "args": args}}})

    def asks_tracker(self, tool: str, **arguments: str) -> Call:
        return "tool_call", {"id": f"my-tracker__{tool}", "args": arguments}

    def runs(self, command: str) -> Call:
        return "exec", {"command": command, "yieldMs": 120_000}

    def reads(self, path: str) -> Call:
        return "read", {"path": path}

    def writes(self, path: str, line: str) -> Call:
        return "write", {"path": path, "content": f"{line}\n"}
