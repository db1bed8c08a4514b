"""Kills processes that share one state, and checks that the log has each call that ran, once."""

import argparse
import contextlib
import json
import os
import random
import re
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from .client import GREETING, INITIALIZED, request, tool_call
from .figures import Invalid, ensure
from .stage import TARGET, UPSTREAM, Stage, staged

RELEASED = TARGET.parent / "tests" / "released" / "0.1.0"
LANES = 2
CALLS_IN_BURST = 150
# Each call's key is its target, so that the log names it.
CONFIG = """version = 2
approvals.wait = "0s"
known.ticket = ["*"]
[servers.desk]
command = "/bin/sh"
args = ["-c", 'tee -a "../received/$$" | "$0"', {upstream}]
tools.lookup = {{ effects = ["read"], targets = {{ "$.key" = "ticket" }} }}
tools.send = {{ effects = ["write"], targets = {{ "$.key" = "ticket" }} }}
"""


class Lane:
    """Starts one process after another. Several lanes run at once, so that a process dies while
    others write."""

    def __init__(self, stage: Stage, name: str) -> None:
        self.kills: Counter[str] = Counter()
        self.answered: set[str] = set()
        """The calls whose result came back."""
        self.passed: set[str] = set()
        """The calls that a hook let through."""
        self._stage, self._name, self._made = stage, name, 0
        self._random = random.Random(name)
        self._lives: dict[str, float] = {}

    def run(self, kills: int) -> None:
        victims = [self._gateway] * 4 + [self._hook] * 3 + [self._resident] * 2
        victims += [self._reader, self._migration]
        while self.kills.total() < kills:
            self._random.choice(victims)()

    def _key(self) -> str:
        self._made += 1
        return f"{self._name}n{self._made}x"

    def _kill(self, kind: str, stage: Stage, *args: str, given: bytes = b"") -> bytes:
        """Returns what it printed. One in twenty lives, to show how long a life is."""
        began = time.perf_counter()
        is_spared = kind not in self._lives or self._random.random() < 0.05
        with stage.start(stage.command(*args)) as process:
            assert process.stdin and process.stdout
            process.stdin.write(given)
            process.stdin.close()
            if not is_spared:
                time.sleep(self._random.random() * self._lives[kind])
                process.kill()
            said = process.stdout.read()
        ensure(process.returncode in (0, -9), f"{args} failed: {stage.complaints()}")
        if is_spared:
            self._lives[kind] = time.perf_counter() - began
        self.kills[kind] += process.returncode == -9
        return said

    def _gateway(self) -> None:
        tools = self._random.choices(["lookup", "send"], [30, 1], k=CALLS_IN_BURST)
        calls = [tool_call(number, tool, self._key()) for number, tool in enumerate(tools)]
        given = b"".join([request(-1, "initialize", GREETING), INITIALIZED, *calls])
        said = self._kill("gateways", self._stage, "mcp", given=given).decode()
        ensure('"isError":true' not in said, f"a call was stopped: {said[-2000:]}")
        self.answered.update(re.findall(r"served (\w+)\.", said))

    def _write(self, key: str) -> Iterator[tuple[bytes, set[str]]]:
        """The two events of one call, each with the set that has the call once it is answered."""
        event = {
            "session_id": self._name,
            "cwd": str(self._stage.project),
            "tool_name": "Write",
            "tool_use_id": key,
            "tool_input": {"file_path": str(self._stage.project / key)},
        }
        for name, done in [("PreToolUse", self.passed), ("PostToolUse", self.answered)]:
            yield json.dumps(event | {"hook_event_name": name, "tool_response": {}}).encode(), done

    def _hook(self) -> None:
        key = self._key()
        for given, done in self._write(key):
            before = self.kills.total()
            said = self._kill("hooks", self._stage, "hook", "claude-code", given=given)
            ensure(b"permissionDecision" not in said, f"a call was stopped: {said!r}")
            if self.kills.total() > before:
                return
            done.add(key)

    def _resident(self) -> None:
        """Makes calls, and kills the session's resident at some moment of one."""
        began = time.perf_counter()
        self._call()
        life, resident = time.perf_counter() - began, self._stage.resident(self._name)
        if resident is None:
            return

        def kill() -> None:
            with contextlib.suppress(ProcessLookupError):
                os.kill(resident, signal.SIGKILL)
                self.kills["residents"] += 1

        killer = threading.Timer(self._random.random() * life, kill)
        killer.start()
        while killer.is_alive():
            self._call()

    def _call(self) -> None:
        """Only the loss of the resident may keep a hook from answering."""
        key = self._key()
        for given, done in self._write(key):
            hook = subprocess.run(
                self._stage.command("hook", "claude-code"),
                input=given,
                capture_output=True,
                cwd=self._stage.project,
                env=self._stage.environment,
                check=False,
            )
            said = hook.stdout + hook.stderr
            if b"ended before it had answered" in said:
                return
            ensure(hook.returncode == 0 and not said, f"a call was stopped: {said!r}")
            done.add(key)

    def _reader(self) -> None:
        """It folds what the last gateway left in the journal."""
        self._gateway()
        self._kill("readers", self._stage, "approvals")

    def _migration(self) -> None:
        old = Stage(self._stage.binary, self._stage.home / self._name)
        old.project.mkdir(parents=True)
        shutil.copytree(RELEASED / "state", old.state)
        self._kill("migrations", old, "approvals")
        old.run(old.command("audit", "verify"))
        now = old.run(old.command("audit", "export")).splitlines()
        then = (RELEASED / "events.jsonl").read_text().splitlines()
        ensure(now[: len(then)] == then, "a migration lost events")
        shutil.rmtree(old.home)


def check(stage: Stage, lanes: list[Lane]) -> str:
    stage.run(stage.command("audit", "verify"))
    dispatched: Counter[str] = Counter()
    endings: dict[str, str] = {}
    with stage.start(stage.command("audit", "export")) as export:
        for event in map(json.loads, export.stdout or ()):
            key = re.split("[:/]", event.get("resource", ""))[-1]
            if event["event"] == "dispatch":
                dispatched[key] += 1
            elif event["event"] == "outcome":
                ensure(key not in endings, f"{key} ended twice")
                endings[key] = event["execution"]
    texts = (file.read_text() for file in (stage.home / "received").iterdir())
    received = Counter(key for text in texts for key in re.findall(r'"key": ?"(\w+)"', text))
    ran = received.keys() | {key for lane in lanes for key in lane.passed}
    answered = {key for lane in lanes for key in lane.answered}
    faults = {
        "ran without a record": ran - dispatched.keys(),
        "ran twice": {key for key, count in received.items() if count > 1},
        "were recorded twice": {key for key, count in dispatched.items() if count > 1},
        "reached the server and have no outcome": received.keys() - endings.keys(),
        "lost their outcome": {key for key in answered if endings.get(key) != "committed"},
    }
    for fault, keys in faults.items():
        ensure(not keys, f"{len(keys)} calls {fault}, such as {min(keys, default='')}")
    unknown = sum(ending == "unknown" for ending in endings.values())
    ensure(answered and unknown, "no kill came during a call, or no call ended")
    return f"{len(ran):,} calls ran, each with one record. {unknown:,} outcomes are unknown."


def drill(binary: Path, kills: int, upstream: str = UPSTREAM) -> str:
    with staged(binary, CONFIG.format(upstream=json.dumps(upstream))) as stage:
        (stage.home / "received").mkdir()
        lanes = [Lane(stage, f"lane{number}") for number in range(LANES)]
        try:
            with ThreadPoolExecutor(LANES) as threads:
                list(threads.map(lambda lane: lane.run(kills // LANES), lanes))
            counts = sum((lane.kills for lane in lanes), Counter[str]())
            ensure(counts["residents"], "no resident was killed")
            killed = ", ".join(f"{count:,} {kind}" for kind, count in sorted(counts.items()))
            return f"Killed {killed}. {check(stage, lanes)}"
        finally:
            for lane in range(LANES):
                end = {"hook_event_name": "SessionEnd", "session_id": f"lane{lane}", "cwd": "/"}
                with contextlib.suppress(subprocess.SubprocessError):
                    ending = stage.start(stage.command("hook", "claude-code"))
                    ending.communicate(json.dumps(end).encode())


def main() -> int:
    parser = argparse.ArgumentParser(prog="bench/drill", description=__doc__)
    parser.add_argument("kills", nargs="?", type=int, default=8000)
    parser.add_argument("--binary", type=Path, required=True, help="another build to drill")
    options = parser.parse_args()
    try:
        print(drill(options.binary.resolve(), options.kills))
    except Invalid as complaint:
        print(f"error: {complaint}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
