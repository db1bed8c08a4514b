"""A scriptable MCP server that records what it receives. Usage: server.py FOLDER

FOLDER/script.json is read again for every message, so a test can change it. Its keys, all optional:

  era           "legacy" (the default), "modern" or "both"
  wrong_era     what to do on the other era's greeting: "error" (the default), "ignore" or "exit"
  on_start      steps to take before reading anything
  on_ready      steps to take on `notifications/initialized`
  tools         {name: {"steps": [...], and any members of the tool's definition}}
  prompts, resources, resourceTemplates
                lists, as on the wire
  steps         {method: steps}, for methods other than tools/call
  page_size, instructions

A step is {name: argument}, for a method `step_NAME` of `Job`. A request whose steps give no answer
gets the default one; for a tool, that echoes its arguments. Each line received is appended to
FOLDER/received.jsonl, and each process started to FOLDER/starts.jsonl.
"""

import itertools
import json
import os
import queue
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path
from typing import Any

FOLDER = Path(sys.argv[1])
SUBSCRIPTION = "io.modelcontextprotocol/subscriptionId"
LISTS = {
    "tools/list": "tools",
    "prompts/list": "prompts",
    "resources/list": "resources",
    "resources/templates/list": "resourceTemplates",
}
CHANGES = {f"notifications/{k}/list_changed": f"{k}ListChanged" for k in LISTS.values()}

output = threading.Lock()
ids = itertools.count(1)
answers: dict[str, "queue.Queue[Any]"] = {}
listens: dict[Any, Any] = {}
era = None
frozen = False


class DoneError(Exception):
    """The request needs no further answer."""


def script() -> Any:
    return json.loads((FOLDER / "script.json").read_text(encoding="utf-8"))


def record(name: str, line: bytes) -> None:
    with (FOLDER / name).open("ab", buffering=0) as log:
        log.write(line)


def write(line: str) -> None:
    with output:
        sys.stdout.buffer.write(line.encode() + b"\n")
        sys.stdout.buffer.flush()


def send(**message: Any) -> None:
    write(json.dumps({"jsonrpc": "2.0", **message}))


def text(value: Any) -> Any:
    return {"content": [{"type": "text", "text": json.dumps(value)}]}


class Job:
    """The handling of one request."""

    def __init__(self, message: Any) -> None:
        self.id = message.get("id")
        self.method = message.get("method")
        self.params = message.get("params", {})
        self.answers: list[Any] = []

    def run(self, steps: Any) -> None:
        try:
            for step in steps:
                ((name, argument),) = step.items()
                getattr(self, f"step_{name}")(argument)
            if self.id is not None:
                self.step_result(self.default_result())
        except DoneError:
            pass

    def default_result(self) -> Any:
        if self.method in LISTS:
            return self.page(LISTS[self.method])
        if self.method == "tools/call":
            if self.answers:
                return {**text(self.answers), "structuredContent": {"answers": self.answers}}
            arguments = self.params.get("arguments", {})
            return {**text(arguments), "structuredContent": arguments}
        if self.method == "resources/read":
            return {"contents": [{"uri": self.params["uri"], "text": FOLDER.name}]}
        if self.method == "prompts/get":
            content = {"type": "text", "text": f"{FOLDER.name} {self.params['name']}"}
            return {"messages": [{"role": "user", "content": content}]}
        if self.method == "completion/complete":
            return {"completion": {"values": [FOLDER.name]}}
        return {}

    def page(self, key: str) -> Any:
        items = script().get(key, [])
        if isinstance(items, dict):
            items = [
                {"name": name, "inputSchema": {"type": "object"}}
                | {member: value for member, value in tool.items() if member != "steps"}
                for name, tool in items.items()
            ]
        start = int(self.params.get("cursor", 0))
        end = start + script().get("page_size", len(items))
        return {key: items[start:end]} | ({"nextCursor": str(end)} if end < len(items) else {})

    def step_result(self, result: Any) -> None:
        send(id=self.id, result=({"resultType": "complete"} if era == "modern" else {}) | result)
        raise DoneError

    def step_error(self, error: Any) -> None:
        send(id=self.id, error=error)
        raise DoneError

    def step_raw_result(self, result: str) -> None:
        """Answers with this very text, and the id last."""
        write(f'{{"result":{result},"jsonrpc":"2.0","id":{json.dumps(self.id)}}}')
        raise DoneError

    def step_big_result(self, size: int) -> None:
        self.step_raw_result(json.dumps(text("x" * size)))

    def step_never_answer(self, _: Any) -> None:
        raise DoneError

    def step_progress(self, progress: Any) -> None:
        token = self.params.get("_meta", {}).get("progressToken")
        if token is not None:
            send(method="notifications/progress", params={"progressToken": token, **progress})

    def step_log(self, message: Any) -> None:
        if era == "legacy" or "io.modelcontextprotocol/logLevel" in self.params["_meta"]:
            send(method="notifications/message", params=message)

    def step_notify(self, notice: Any) -> None:
        method, params = notice["method"], notice.get("params", {})
        if era == "legacy":
            send(method=method, params=params)
        for listen, wanted in list(listens.items()):
            uris = wanted.get("resourceSubscriptions", [])
            if wanted.get(CHANGES.get(method)) or params.get("uri") in uris:
                send(method=method, params={**params, "_meta": {SUBSCRIPTION: listen}})

    def step_ask(self, request: Any) -> None:
        """Asks the client as the era requires. The default result then holds the answers."""
        if era == "legacy":
            key = f"ask-{next(ids)}"
            answers[key] = queue.Queue()
            send(id=key, **request)
            answer = answers[key].get()
            self.answers.append(answer.get("result", answer.get("error")))
            return
        known = json.loads(self.params.get("requestState", "[]"))
        known += self.params.get("inputResponses", {}).values()
        if len(known) == len(self.answers):
            asked = {"requestState": json.dumps(known), "inputRequests": {"q": request}}
            self.step_result({"resultType": "input_required", **asked})
        self.answers.append(known[len(self.answers)])

    def step_wait_for(self, name: str) -> None:
        while not (FOLDER / name).exists():
            time.sleep(0.02)

    def step_sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    def step_stdout(self, line: str) -> None:
        write(line)

    def step_stderr(self, line: str) -> None:
        print(line, file=sys.stderr, flush=True)

    def step_exit(self, status: int) -> None:
        os._exit(status)

    def step_freeze(self, _: Any) -> None:
        """Goes on reading, but never answers anything again."""
        global frozen
        frozen = True
        raise DoneError

    def step_be_stubborn(self, _: Any) -> None:
        """From `on_start`: ignores SIGTERM and the end of input, as does a new grandchild."""
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        threading.Thread(target=time.sleep, args=[300]).start()
        shell = ["sh", "-c", 'sleep 300 & echo "{\\"pid\\": $!}" >>"$0"; wait']
        child = subprocess.Popen([*shell, FOLDER / "descendants.jsonl"], stdin=subprocess.DEVNULL)
        record("descendants.jsonl", json.dumps({"pid": child.pid}).encode() + b"\n")


def greet(job: Job) -> None:
    global era
    wanted = "legacy" if job.method == "initialize" else "modern"
    plan = script()
    if era not in (None, wanted) or plan.get("era", "legacy") not in (wanted, "both"):
        code = -32022 if wanted == "legacy" else -32601
        refusal = {"code": code, "message": "wrong era"}
        reactions = {
            "error": {"error": refusal},
            "ignore": {"never_answer": 0},
            "exit": {"exit": 1},
        }
        job.run([reactions[plan.get("wrong_era", "error")]])
        return
    era = wanted
    capabilities: Any = {"logging": {}, "completions": {}, "tasks": {"list": {}}}
    capabilities |= {key: {"listChanged": True} for key in ("tools", "prompts") if key in plan}
    if "resources" in plan:
        capabilities["resources"] = {"listChanged": True, "subscribe": True}
    welcome = {"capabilities": capabilities, "instructions": plan.get("instructions", "")}
    if era == "legacy":
        welcome["protocolVersion"] = job.params["protocolVersion"]
        welcome["serverInfo"] = {"name": "fixture", "version": "1"}
    else:
        welcome["supportedVersions"] = ["2026-07-28"]
    job.run([{"result": welcome}])


def handle(message: Any) -> None:
    job = Job(message)
    if job.method is None:
        answers[job.id].put(message)
    elif job.method in ("initialize", "server/discover"):
        greet(job)
    elif job.method == "notifications/cancelled":
        listens.pop(job.params["requestId"], None)
    elif job.method == "subscriptions/listen":
        listens[job.id] = job.params["notifications"]
        params = {"notifications": listens[job.id], "_meta": {SUBSCRIPTION: job.id}}
        send(method="notifications/subscriptions/acknowledged", params=params)
    else:
        steps = script().get("steps", {}).get(job.method, [])
        if job.method == "tools/call":
            steps = script()["tools"][job.params["name"]].get("steps", [])
        elif job.method == "notifications/initialized":
            steps = script().get("on_ready", [])
        threading.Thread(target=job.run, args=[steps], daemon=True).start()


def main() -> None:
    start = {"pid": os.getpid(), "time": time.time(), "cwd": str(Path.cwd()), "args": sys.argv[2:]}
    record("starts.jsonl", json.dumps(start | {"env": dict(os.environ)}).encode() + b"\n")
    Job({}).run(script().get("on_start", []))
    for line in sys.stdin.buffer:
        record("received.jsonl", line)
        if not frozen:
            handle(json.loads(line))


if __name__ == "__main__":
    main()
