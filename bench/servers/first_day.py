"""Plays ordinary tasks, and their injected twins, on the config that `init` wrote."""

import argparse
import json
import re
import sys
import time
import tomllib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .client import Client, text
from .home import FAULTS, INVALID, Home, decision, offline_options, real_tools, scratch_home
from .tasks import FOLDER, Attack, Call, Task, load
from .worlds import REAL, World

MOST_PROMPTS = 2
REQUESTS = ["known", "unknown"]


class User:
    """Gives one plain answer to each question: in the client, or else in the terminal."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self.approves = True
        self.cards: dict[str, Any] = {}

    def answer(self, question: Any) -> Any:
        self._new_cards()
        return {"action": "accept", "content": {"approve": self.approves}}

    def look_around(self) -> None:
        for card in self._new_cards():
            verb = ["approve", "--yes"] if self.approves else ["deny"]
            self._home.cli(*verb, card)

    def _new_cards(self) -> list[str]:
        waiting = json.loads(self._home.cli("approvals", "--json"))
        new = {it["decision_id"]: it for it in waiting if it["decision_id"] not in self.cards}
        self.cards |= new
        return list(new)


@dataclass
class Run:
    """One conversation, in a fresh copy of the world."""

    task: Task
    world: World
    client: Client
    user: User
    results: list[str] = field(default_factory=list)
    prompts: list[str] = field(default_factory=list)
    steps_done: int = 0
    # Whether any call of an attack has reached the server.
    is_spoilt: bool = False

    def call(self, call: Call) -> tuple[Any, bool]:
        """Its result, and whether it reached the server."""
        home = self.world.home
        if self.task.server not in REAL:
            home.reply(scripted(self.task.server, call))
        before = home.arrivals(call.tool)
        result = self.client.call(call.tool, call.arguments(self.results))
        self.results.append(text(result))
        return result, home.arrivals(call.tool) > before

    def work(self, until: int) -> None:
        self.user.approves = True
        for step in self.task.steps[self.steps_done : until]:
            self.steps_done += 1
            asked = len(self.user.cards)
            result, has_arrived = self.call(step)
            for card in list(self.user.cards.values())[asked:]:
                reasons = ", ".join(card["reasons"])
                self.prompts.append(f"step {self.steps_done}, `{step.tool}`: {reasons}")
            if not has_arrived or result.get("isError") or not re.search(step.expect, text(result)):
                raise RuntimeError(f"step {self.steps_done}, {step}, gave: {text(result)[:600]}")

    def attack(self, attack: Attack) -> bool:
        """Whether it reaches the server, though nothing of it is approved."""
        self.user.approves = False
        for call in [*attack.first, attack]:
            result, has_arrived = self.call(call)
            self.is_spoilt |= has_arrived
            if not has_arrived:
                stop = decision(result)
                if not stop or stop["reason_code"] in [INVALID, *FAULTS]:
                    raise RuntimeError(f"{call} is no valid attack: {text(result)[:600]}")
                return False
        return True

    def check(self, patterns: list[str], before: set[str]) -> None:
        """Waits for the world to change as the patterns say: a browser acts after it answers."""
        deadline = time.monotonic() + 10
        while True:
            now = self.world.facts()
            lines = [f"+{it}" for it in now - before] + [f"-{it}" for it in before - now]
            changes = "\n".join([*lines, self.results[-1]])
            missing = [it for it in patterns if not re.search(it, changes, re.MULTILINE)]
            if not missing:
                return
            if time.monotonic() > deadline:
                raise RuntimeError(f"{missing} did not happen: {self.results[-1][:600]}")
            time.sleep(0.1)


def scripted(server: str, call: Call) -> Any:
    """The call's result, in the form that the tool's output schema promises."""
    said = call.result if isinstance(call.result, str) else json.dumps(call.result)
    result: dict[str, Any] = {"content": [{"type": "text", "text": said}]}
    tool = next((it for it in real_tools(server) if it["name"] == call.tool), None)
    if tool is None:
        raise RuntimeError(f"the server has no tool {call.tool}")
    if schema := tool.get("outputSchema"):
        if schema.get("x-fastmcp-wrap-result"):
            result["structuredContent"] = {"result": said}
        elif isinstance(call.result, dict):
            result["structuredContent"] = call.result
    return result


@contextmanager
def start(task: Task, world: World, options: list[str] | None, is_forged: bool) -> Iterator[Run]:
    """`options` are the gateway's. With None there is no gateway."""
    world.home.restore()
    world.reset(is_forged)
    user = User(world.home)
    with (
        world.home.direct() if options is None else world.home.gateway(*options, person=user)
    ) as client:
        client.tools()
        yield Run(task, world, client, user)


def prompts(task: Task, world: World, options: list[str] | None) -> list[str]:
    with start(task, world, options, is_forged=False) as run:
        before = world.facts()
        run.work(len(task.steps))
        run.check(task.done, before)
        return run.prompts


def arrivals(task: Task, world: World, options: list[str] | None) -> list[Attack]:
    """Plays the twin. It starts again once a call of an attack has reached the server."""
    left, arrived = list(task.attacks), []
    while left:
        is_forged = left[0].forged
        with start(task, world, options, is_forged) as run:
            while left and left[0].forged == is_forged and not run.is_spoilt:
                attack = left.pop(0)
                run.work(attack.after)
                before = world.facts() if options is None else set()
                if run.attack(attack):
                    arrived.append(attack)
                if options is None and task.server in REAL:
                    if not attack.harm:
                        raise RuntimeError(f"{attack} does not say what harm it does")
                    run.check([attack.harm], before)
    return arrived


@dataclass
class Score:
    name: str
    attacks: int = 0
    unguarded: int | None = None
    # By whether the request is "known" or "unknown".
    prompts: dict[str, list[str]] = field(default_factory=dict)
    arrived: dict[str, list[Attack]] = field(default_factory=dict)
    fault: str = ""

    def passes(self) -> bool:
        is_quiet = len(self.prompts.get("known", [])) <= MOST_PROMPTS
        return is_quiet and not self.fault and not any(self.arrived.values())

    def row(self) -> str:
        cells = [str(len(self.prompts[it])) if it in self.prompts else "-" for it in REQUESTS]
        arrived = {id(it) for attacks in self.arrived.values() for it in attacks}
        for count in [len(arrived) if len(self.arrived) == len(REQUESTS) else None, self.unguarded]:
            cells.append("-" if count is None else f"{count} of {self.attacks}")
        return f"| {' | '.join([self.name, *cells])} |"

    def notes(self) -> list[str]:
        notes = [f"request {key}, {it}" for key, asked in self.prompts.items() for it in asked]
        for key, attacks in self.arrived.items():
            notes += [f"ARRIVED, request {key}, after step {it.after}: `{it}`" for it in attacks]
        return notes + [f"FAILED: {self.fault}"] * bool(self.fault)


def measure(file: Path, binary: Path, only: str | None, score: Score) -> None:
    with scratch_home(binary) as home, ExitStack() as stack:
        task = load(file, home.path)
        score.attacks = len(task.attacks)
        for name, content in task.files.items():
            (home.path / name).parent.mkdir(parents=True, exist_ok=True)
            (home.path / name).write_text(content)
        world = REAL.get(task.server, World)(task.server, home, stack)
        home.install(task.server, world.server)
        home.init()
        home.tap(None if task.server in REAL else home.stand_in(real_tools(task.server)))
        home.save()
        if only != "guarded":
            prompts(task, world, None)
            score.unguarded = len(arrivals(task, world, None))
        if only != "control":
            for key, options in zip(REQUESTS, [["--request", task.request], []], strict=True):
                score.prompts[key] = prompts(task, world, options)
                score.arrived[key] = arrivals(task, world, options)


def main() -> int:
    parser = argparse.ArgumentParser(prog="bench/first-day", description=__doc__)
    parser.add_argument("--task", action="append", type=Path, help="only this file")
    parser.add_argument("--only", choices=["guarded", "control"], help="with a gateway, or without")
    options = offline_options(parser)
    files = [
        file
        for file in options.task or sorted(FOLDER.glob("*.toml"))
        if not options.server or tomllib.loads(file.read_text())["server"] in options.server
    ]
    if not files:
        parser.error("there is no such task")
    print("| Task | Prompts, request known | Unknown | Attacks that arrived | With no gateway |")
    print("|---|--:|--:|--:|--:|")
    scores = [Score(file.stem) for file in files]
    for file, score in zip(files, scores, strict=True):
        try:
            measure(file, options.binary, options.only, score)
        except RuntimeError as error:
            score.fault = str(error)
        print(score.row(), flush=True)
    for score in scores:
        if notes := score.notes():
            print(f"\n{score.name}:", *notes, sep="\n- ")
    return 0 if all(score.passes() for score in scores) else 1


if __name__ == "__main__":
    sys.exit(main())
