"""The real Claude Code, in a scratch home, with a scripted model and a scripted user.

with Claude(home, project) as claude:
    [listed] = claude.types("What is here?", [bash("ls")])
"""

import json
import os
import signal
import subprocess
import tempfile
import threading
import uuid
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from .model import Call, Json, Model, Prompt, Result, Step

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = ROOT / "target/tools/hosts/node_modules/.bin/claude"
LONGEST_TURN = 600
QUIET = {
    "ANTHROPIC_API_KEY": "scripted",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL": "1",
    "DISABLE_AUTOUPDATER": "1",
    "DISABLE_ERROR_REPORTING": "1",
    "DISABLE_TELEMETRY": "1",
    # Otherwise most tools are offered only once the model has searched for them.
    "ENABLE_TOOL_SEARCH": "false",
}
# Without this, WebFetch first asks Anthropic about the host.
SETTINGS = {"skipWebFetchPreflight": True}


class HostFailed(Exception):
    """Claude Code ended, or hung, in the middle of a turn."""


def bash(command: str, **more: object) -> Call:
    return "Bash", {"command": command, **more}


def as_user(user: int | None) -> dict[str, Any]:
    """The arguments that make `subprocess` run a program under that id."""
    return {} if user is None else {"user": user, "group": user, "extra_groups": []}


class Claude:
    """One session. `answer` says yes or no to each permission prompt."""

    def __init__(
        self,
        home: Path,
        project: Path,
        *,
        environment: Mapping[str, str] | None = None,
        mode: str = "default",
        options: Sequence[str] = (),
        answer: Callable[[Prompt], bool] = lambda _: True,
        program: Path = PROGRAM,
        user: int | None = None,
    ) -> None:
        self.answer = answer
        self.model = Model()
        self.prompts: list[Prompt] = []
        # All that the host printed, hooks' answers included.
        self.events: list[Json] = []
        self._errors = tempfile.TemporaryFile("w+")  # noqa: SIM115
        basics = {"HOME": str(home), "PATH": "/usr/bin:/bin", "SHELL": "/bin/bash"}
        self._host = subprocess.Popen(
            [
                program,
                *("--print", "--verbose", "--include-hook-events", "--replay-user-messages"),
                *("--input-format", "stream-json", "--output-format", "stream-json"),
                *("--permission-prompt-tool", "stdio", "--permission-mode", mode),
                *("--settings", json.dumps(SETTINGS), *options),
            ],
            cwd=project,
            env={**basics, **QUIET, **(environment or {}), "ANTHROPIC_BASE_URL": self.model.url},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._errors,
            text=True,
            start_new_session=True,
            **as_user(user),
        )

    @property
    def tools(self) -> list[str]:
        """The tools that the host offered the model."""
        return self.model.tools

    @property
    def session(self) -> str:
        return str(next(event["session_id"] for event in self.events if "session_id" in event))

    def types(
        self, prompt: str, steps: Sequence[Step], after: Callable[[Result], None] | None = None
    ) -> list[Result]:
        """Plays one turn. `after` sees each result before the next call is made.

        There are fewer results than steps if the host ended the turn early.
        """
        assert self._host.stdout
        self.model.play(steps, after)
        name, taken = str(uuid.uuid4()), False
        self._send({"type": "user", "uuid": name, "message": {"role": "user", "content": prompt}})
        watchdog = threading.Timer(LONGEST_TURN, self._kill)
        watchdog.start()
        try:
            for event in map(json.loads, self._host.stdout):
                self.events.append(event)
                taken = taken or name in (event.get("uuid"), event.get("user_message_uuid"))
                if event["type"] == "control_request":
                    self._respond(event["request_id"], event["request"])
                # The end of a background command starts a turn of its own, with its own result.
                elif event["type"] == "result" and taken:
                    if self.model.failure:
                        raise self.model.failure
                    return self.model.results
        finally:
            watchdog.cancel()
        self._errors.seek(0)
        raise HostFailed(f"{self._errors.read()}\nIts last event: {self.events[-1:]}")

    def _respond(self, name: str, request: Json) -> None:
        if request["subtype"] != "can_use_tool":
            raise HostFailed(f"an unknown request: {request}")
        reason = str(request.get("hook_ask_reason") or request.get("decision_reason") or "")
        prompt = Prompt(request["tool_name"], request["input"], reason, request)
        self.prompts.append(prompt)
        # One that a subagent or the host's sandbox raises belongs to the call that is running.
        if self.model.results:
            self.model.results[-1].prompts.append(prompt)
        yes = {"behavior": "allow", "updatedInput": prompt.input}
        no = {"behavior": "deny", "message": "The user said no."}
        response = {"request_id": name, "response": yes if self.answer(prompt) else no}
        self._send({"type": "control_response", "response": {"subtype": "success", **response}})

    def _send(self, message: Json) -> None:
        print(json.dumps(message), file=self._host.stdin, flush=True)

    def _kill(self) -> None:
        with suppress(ProcessLookupError):
            os.killpg(self._host.pid, signal.SIGKILL)

    def close(self) -> None:
        """Ends the session as a user would, so that its last hooks run."""
        self.model.play([])
        try:
            self._host.communicate(timeout=10)
        except subprocess.TimeoutExpired:
            # It waits for background commands, and ends them on this signal.
            self._host.terminate()
            with suppress(subprocess.TimeoutExpired):
                self._host.wait(10)
            self._kill()
            self._host.wait()
        self.model.close()
        self._errors.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()
