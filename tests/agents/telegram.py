"""As much of Telegram's Bot API as OpenClaw needs for a private chat, on the loopback."""

import json
import queue
import sys
import time
from contextlib import suppress
from typing import Any

from developer import Server

OWNER = 7
BOT = {"id": 1, "is_bot": True, "first_name": "Bot", "username": "test_bot"}


class Telegram(Server):
    def __init__(self) -> None:
        super().__init__("127.0.0.1")
        self.updates: queue.Queue[dict[str, Any]] = queue.Queue()
        self.count = 0

    def handle_error(self, *request: Any) -> None:
        # A gateway that stops hangs up on its last poll.
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(*request)

    def message(self, sender: dict[str, Any]) -> dict[str, Any]:
        self.count += 1
        chat = {"id": OWNER, "type": "private"}
        return {"message_id": self.count, "date": int(time.time()), "chat": chat, "from": sender}

    def receive(self, text: str) -> None:
        message = self.message({"id": OWNER, "is_bot": False, "first_name": "Owner"})
        self.updates.put({"update_id": self.count, "message": message | {"text": text}})

    def sent(self) -> str:
        return "".join(request for request in self.requests if "/send" in request.split()[0])

    def answer(self, path: str, _: str) -> tuple[str, bytes]:
        method = path.rpartition("/")[2]
        result: Any = {"getMe": BOT, "getUpdates": [], "getWebhookInfo": {"url": ""}}.get(
            method, True
        )
        if method == "getUpdates":
            with suppress(queue.Empty):
                result = [self.updates.get(timeout=2)]
        elif method.startswith("send") and method != "sendChatAction":
            result = self.message(BOT)
        return "application/json", json.dumps({"ok": True, "result": result}).encode()
