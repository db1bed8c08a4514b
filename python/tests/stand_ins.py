"""Loopback stand-ins for the services that `sluicegate serve` calls, built from their docs."""

import hmac
import json
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlencode

from binary import PATIENCE


@contextmanager
def listening(answer):
    """Gives the address of a server that answers each POST with `answer(path, headers, json)`."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            status, reply = answer(self.path, self.headers, body)
            self.send_response(status)
            self.send_header("Retry-After", "1")
            self.end_headers()
            self.wfile.write(json.dumps(reply).encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


class Collector:
    """Takes OTLP over HTTP with JSON."""

    def __init__(self):
        self.requests, self.statuses = [], []
        self.is_awake = threading.Event()
        self.is_awake.set()

    def answer(self, path, headers, body):
        self.is_awake.wait(PATIENCE)
        if self.statuses:
            return self.statuses.pop(0), {}
        self.requests.append((path, headers, body))
        return 200, {}

    def spans(self):
        resources = [it for *_, body in self.requests for it in body["resourceSpans"]]
        return [span for it in resources for scope in it["scopeSpans"] for span in scope["spans"]]


class Slack:
    """Three methods of the Web API, and the requests that Slack signs."""

    TOKEN = "a-canary-for-the-bot-token-0123"
    SECRET = "a-canary-for-the-signing-secret-0123"

    def __init__(self):
        self.messages, self.whispers, self.received, self.troubles = [], [], [], []

    def answer(self, path, headers, body):
        self.received.append(body)
        if self.troubles:
            return self.troubles.pop(0)
        texts = [it["text"]["text"] for it in body["blocks"] if it["type"] == "section"]
        if headers["Authorization"] != f"Bearer {self.TOKEN}":
            return 200, {"ok": False, "error": "invalid_auth"}
        if len(body["blocks"]) > 50 or not all(1 <= len(text) <= 3000 for text in texts):
            return 200, {"ok": False, "error": "invalid_blocks"}
        if path == "/api/chat.postMessage":
            self.messages.append(body | {"ts": f"1700000000.{len(self.messages):06}"})
            return 200, {"ok": True, "channel": body["channel"], "ts": self.messages[-1]["ts"]}
        if path == "/api/chat.postEphemeral":
            self.whispers.append(body)
            return 200, {"ok": True}
        for message in self.messages if path == "/api/chat.update" else []:
            if (message["channel"], message["ts"]) == (body["channel"], body["ts"]):
                message.update(body)
                return 200, {"ok": True}
        return 200, {"ok": False, "error": "message_not_found"}

    def click(self, action, value, member, *, age=0, secret=SECRET):
        """The body and headers with which Slack reports a click by `WORKSPACE/USER`."""
        workspace, user = member.split("/")
        payload = {
            "type": "block_actions",
            "team": {"id": "T1", "domain": "corp"},
            "user": {"id": user, "username": "lead", "name": "lead", "team_id": workspace},
            "channel": {"id": "C1", "name": "approvals"},
            "actions": [{"type": "button", "action_id": action, "value": value}],
        }
        body, now = urlencode({"payload": json.dumps(payload)}), str(int(time.time()) - age)
        signature = hmac.new(secret.encode(), f"v0:{now}:{body}".encode(), "sha256").hexdigest()
        return body, {
            "Content-Type": "application/x-www-form-urlencoded",
            "X-Slack-Request-Timestamp": now,
            "X-Slack-Signature": f"v0={signature}",
        }
