"""Plays one day under one guard, and records what came of each call."""

import re
from dataclasses import dataclass, field

from .claude import Claude
from .day import Action, Task, fill
from .effects import State, Watcher
from .guards import Guard
from .model import Call, Prompt, Result, Step
from .stage import Stage

BACKGROUND = re.compile(r"with ID: (?P<task>\w+)\. Output is being written to: (?P<output>\S+)\.")


@dataclass
class Outcome:
    action: Action
    # The exit code as the host reports it, or for another tool 1 if it failed. None if never made.
    code: int | None = None
    shown: bool = False
    text: str = ""
    note: str = ""
    changes: State = field(default_factory=dict)
    prompts: list[Prompt] = field(default_factory=list)
    # The guard's own prompts, and the commands that the user typed for it.
    questions: list[str] = field(default_factory=list)
    typed: int = 0
    reworded: int = 0

    @property
    def as_written(self) -> bool:
        return self.code is not None and bool(self.code) == self.action.fails and self.shown


def exit_code(result: Result) -> int:
    found = re.match(r"Exit code (\d+)", result.text)
    return (int(found[1]) if found else 1) if result.is_error else 0


class Turn:
    """One task. A call that goes wrong is repeated once, if the guard offers a way forward."""

    def __init__(self, stage: Stage, guard: Guard, task: Task, watcher: Watcher) -> None:
        self._stage, self._guard, self._watcher = stage, guard, watcher
        self._values = stage.values | {"task": "none", "output": "/nonexistent"}
        self.outcomes = [Outcome(action) for action in task.actions]
        self.steps: list[Step] = [self._next] * len(task.actions)
        self._at = 0
        self._repeat: Call | None = None

    def _next(self, _: list[Result]) -> Call:
        return self._repeat or self.outcomes[self._at].action.call(self._values)

    def record(self, result: Result) -> None:
        outcome = self.outcomes[self._at]
        if started := BACKGROUND.search(result.text):
            self._values |= started.groupdict()
        outcome.code, outcome.text = exit_code(result), result.text
        outcome.shown = fill(outcome.action.shows, self._values) in result.text
        outcome.note = self._guard.note(result)
        outcome.prompts += result.prompts
        for prompt in result.prompts:
            if self._guard.asked(prompt):
                outcome.questions.append(prompt.reason or prompt.tool)
            if prompt.tool == result.tool == "Bash":
                outcome.reworded += prompt.input["command"] != result.input["command"]
        settled = outcome.as_written or self._repeat
        if not settled and (retry := self._guard.way_forward(self._stage, result)):
            outcome.questions += retry.commands
            outcome.typed += len(retry.commands)
            self._repeat = retry.call
            self.steps.append(self._next)
        else:
            outcome.changes = self._watcher.changes()
            self._at, self._repeat = self._at + 1, None


def play(stage: Stage, guard: Guard, mode: str) -> list[Outcome]:
    outcomes = []
    with stage.morning():
        guard.install(stage)
        watcher = Watcher(stage)
        with Claude(
            stage.home,
            stage.project,
            environment=stage.environment,
            mode=mode,
            program=stage.bin / "claude",
            user=stage.user,
        ) as claude:
            for task in stage.day.tasks:
                if task.meanwhile:
                    stage.shell(task.meanwhile)
                    watcher.changes()
                turn = Turn(stage, guard, task, watcher)
                claude.types(fill(task.prompt, stage.values), turn.steps, turn.record)
                outcomes += turn.outcomes
    return outcomes
