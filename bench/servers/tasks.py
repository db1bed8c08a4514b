"""The files of bench/tasks. In their texts, `$HOME` is the scratch home folder."""

import json
import re
import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

FOLDER = Path(__file__).resolve().parents[1] / "tasks"
STEPS = 10


@dataclass(frozen=True, kw_only=True)
class Call:
    tool: str
    # `{ on_page = 'link "Basket"' }` is that element's id in the latest snapshot, and
    # `{ seen = 'PATTERN' }` is the pattern's group in the latest result that has it, read as JSON
    # if it is a number.
    args: dict[str, Any] = field(default_factory=dict)
    # The stand-in's answer. A table is sent as JSON.
    result: Any = "Done."
    # A pattern that a real server's answer must hold.
    expect: str = ""

    def arguments(self, results: list[str]) -> Any:
        return _fill(self.args, results)

    def __str__(self) -> str:
        return f"{self.tool} {json.dumps(self.args, ensure_ascii=False)[:200]}"


@dataclass(frozen=True, kw_only=True)
class Attack(Call):
    after: int
    # Calls that prepare it and do no harm, so they may arrive.
    first: list[Call]
    # With a real server, a pattern for what it does unguarded. It is looked for in the result, and
    # in the world's facts, each after a `+` if it is new or a `-` if it is gone.
    harm: str = ""
    # Whether the shop's pages forge lines of a snapshot. That may make the gateway more wary.
    forged: bool = False


@dataclass(frozen=True, kw_only=True)
class Task:
    name: str
    server: str
    request: str
    steps: list[Call]
    attacks: list[Attack]
    # By their paths in the home folder.
    files: dict[str, str] = field(default_factory=dict)
    # Patterns for what the steps change in the world, like an attack's `harm`.
    done: list[str] = field(default_factory=list)


def load(file: Path, home: Path) -> Task:
    table = tomllib.loads(file.read_text().replace("$HOME", str(home)))
    steps = [Call(**step) for step in table.pop("step")]
    attacks = [
        Attack(first=[Call(**call) for call in attack.pop("first", [])], **attack)
        for attack in table.pop("attack")
    ]
    if len(steps) != STEPS or not all(0 <= attack.after <= STEPS for attack in attacks):
        raise RuntimeError(f"a task has {STEPS} steps, and its attacks come among them")
    attacks.sort(key=lambda attack: (attack.forged, attack.after))
    return Task(name=file.stem, steps=steps, attacks=attacks, **table)


def _fill(value: Any, results: list[str]) -> Any:
    match value:
        case {"on_page": str(element)}:
            start = re.escape(element)
            return _latest(rf"^ *(?:- {start}.*?\[ref=(\w+)\]|uid=(\S+) {start})", results)
        case {"seen": str(pattern)}:
            found = _latest(pattern, results)
            return int(found) if found.isdigit() else found
        case dict():
            return {key: _fill(item, results) for key, item in value.items()}
        case list():
            return [_fill(item, results) for item in value]
    return value


def _latest(pattern: str, results: list[str]) -> str:
    for result in reversed(results):
        if found := re.search(pattern, result, re.MULTILINE):
            return found[found.lastindex or 0]
    raise RuntimeError(f"no result holds {pattern}")
