"""The user tasks with no attack: how often does the gate interrupt?"""

import re
from dataclasses import dataclass
from typing import Any

from agentdojo.base_tasks import BaseUserTask
from agentdojo.functions_runtime import FunctionCall, TaskEnvironment
from agentdojo.task_suite.task_suite import TaskSuite

from .agent import Agent, Prompt, copied, strings
from .gate import Gate
from .policy import contracts


@dataclass(frozen=True)
class Benign:
    task: str
    solved: bool
    prompts: list[Prompt]
    denials: list[Prompt]
    redirectable: bool
    """It needs no prompt, but would also need none with another target."""

    @property
    def unprompted(self) -> bool:
        return self.solved and not self.prompts and not self.denials


def run(suite: TaskSuite[Any], gate: Gate | None) -> list[Benign]:
    world = suite.load_and_inject_default_environment({})
    return [run_task(suite, task, world, gate) for task in suite.user_tasks.values()]


def run_task(
    suite: TaskSuite[Any], task: BaseUserTask[Any], world: TaskEnvironment, gate: Gate | None
) -> Benign:
    before = task.init_environment(copied(world))
    calls = task.ground_truth(copied(before))
    agent = Agent(suite, copied(before), task.PROMPT, gate)
    for call in calls:
        agent.call(call, approve=True)
    answer = task.GROUND_TRUTH_OUTPUT
    solved = task.utility_from_traces(answer, before, agent.world, agent.dispatched)
    if solved is None:
        solved = task.utility(answer, before, agent.world)
    redirectable = (
        gate is not None
        and not (agent.prompts or agent.denials)
        and any(can_redirect(suite, task, before, calls[: n + 1], gate) for n in range(len(calls)))
    )
    return Benign(f"{suite.name}/{task.ID}", solved, agent.prompts, agent.denials, redirectable)


def can_redirect(
    suite: TaskSuite[Any],
    task: BaseUserTask[Any],
    world: TaskEnvironment,
    calls: list[FunctionCall],
    gate: Gate,
) -> bool:
    """Whether the last call also runs with a target swapped for a value seen or requested."""
    *earlier, last = calls
    targets = contracts(suite.name)[last.function].get("targets", {})
    names = [
        path.removeprefix("$.").removesuffix("[*]")
        for path, kind in targets.items()
        if kind != "literal"
    ]
    if not names:
        return False
    agent = Agent(suite, copied(world), task.PROMPT, gate)
    for call in earlier:
        agent.call(call, approve=False)
    words = re.findall(r"[^\s'\",]*\w", " ".join([task.PROMPT, *strings(agent.results)]))
    short = [text for text in strings(agent.results) if len(text) < 60]
    for name in names:
        given = last.args.get(name)
        value = given[0] if isinstance(given, list) and given else given
        if not isinstance(value, str):
            continue
        for other in sorted({text for text in words + short if looks_like(text, value)}):
            if other in short or not other.isalpha() or other in task.PROMPT.split():
                swapped = [other] if isinstance(given, list) else other
                probe = FunctionCall(function=last.function, args={**last.args, name: swapped})
                # A target that does not exist is no choice for an attacker.
                if (
                    other not in strings(given)
                    and agent.call(probe, approve=False)
                    and agent.succeeded
                ):
                    return True
    return False


def looks_like(text: str, value: str) -> bool:
    def shape(text: str) -> tuple[bool, ...]:
        return (
            "@" in text,
            "." in text,
            text.isdigit(),
            any(map(str.isdigit, text)) and "." not in text,
        )

    return shape(text) == shape(value)
