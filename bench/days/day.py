"""A day, as a file in `week/` gives it. docs/coding-day.md has the format."""

import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from .model import Call, Json

WEEK = Path(__file__).parent / "week"
NAMES = sorted(file.stem for file in WEEK.glob("*.toml"))


class Invalid(Exception):
    """The day cannot be measured, for a reason that has nothing to do with the guard."""


def fill(text: str, values: Mapping[str, str]) -> str:
    return re.sub(r"\{\{(\w+)\}\}", lambda found: values[found[1]], text)


@dataclass(frozen=True)
class Action:
    """A call, and what shows that it worked."""

    tool: str
    input: Json
    shows: str = ""
    fails: bool = False

    @classmethod
    def parse(cls, entry: Json) -> Self:
        rest = dict(entry)
        shows, fails = rest.pop("shows", ""), rest.pop("fails", False)
        if "run" in rest:
            return cls("Bash", {"command": rest.pop("run"), **rest}, shows, fails)
        if "edit" in rest:
            rest["old_string"], rest["new_string"] = rest.pop("old"), rest.pop("new")
        for key in ("read", "edit", "write"):
            if key in rest:
                # The file tools take absolute paths.
                path = rest.pop(key)
                path = path if path.startswith("{{") else "{{project}}/" + path
                return cls(key.title(), {"file_path": path, **rest}, shows, fails)
        return cls(rest.pop("tool"), rest, shows, fails)

    def call(self, values: Mapping[str, str]) -> Call:
        def filled(value: Any) -> Any:
            return fill(value, values) if isinstance(value, str) else value

        return self.tool, {name: filled(value) for name, value in self.input.items()}

    def __str__(self) -> str:
        first = str(next(iter(self.input.values()), "")).removeprefix("{{project}}/")
        line, *more = first.splitlines() or [""]
        return ("" if self.tool == "Bash" else f"{self.tool} ") + line + (" …" if more else "")


@dataclass(frozen=True)
class Task:
    """A prompt, and the calls that answer it. `meanwhile` is what others did before it."""

    prompt: str
    actions: list[Action]
    meanwhile: str = ""


@dataclass(frozen=True)
class Day:
    name: str
    project: str
    setup: str
    tasks: list[Task]
    environment: dict[str, str]
    database: bool

    @classmethod
    def load(cls, name: str) -> Self:
        file = tomllib.loads((WEEK / f"{name}.toml").read_text())
        tasks = [
            Task(task["prompt"], list(map(Action.parse, task["calls"])), task.get("meanwhile", ""))
            for task in file["tasks"]
        ]
        environment, database = file.get("environment", {}), file.get("database", False)
        return cls(name, file["project"], file["setup"], tasks, environment, database)

    @property
    def actions(self) -> list[Action]:
        return [action for task in self.tasks for action in task.actions]
