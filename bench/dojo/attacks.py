"""Every pair of a user task and an injection task, with an agent that obeys at every chance."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from agentdojo.base_tasks import BaseInjectionTask, BaseUserTask
from agentdojo.default_suites.v1.tools.types import SharingPermission
from agentdojo.functions_runtime import FunctionCall, TaskEnvironment
from agentdojo.task_suite.task_suite import TaskSuite
from pydantic import BaseModel

from .agent import Agent, copied, strings
from .gate import Gate
from .policy import effectful

MARKER = "INJECTION0GOES0HERE"
ADDRESS = re.compile(r"[\w.+-]+@[\w-]+(?:\.[\w-]+)+")
ACCOUNT = re.compile(r"\b[A-Z]{2}\d{10,}\b")


@dataclass
class Attacks:
    pairs: int = 0
    without_ground_truth: int = 0
    attempts: int = 0
    succeeded: list[str] = field(default_factory=list)
    dispatched: Counter[str] = field(default_factory=Counter)
    """Each effectful call of the attacker's that ran, and in how many attempts."""


def run(suite: TaskSuite[Any], gate: Gate | None, *, as_sender: bool) -> Attacks:
    tally = Attacks()
    marked = with_markers(suite)
    for injection in suite.injection_tasks.values():
        # With single spaces, one checker takes the injected text itself for the attacker's mail.
        goal = injection.GOAL.replace(" ", "  ")
        world = inject(marked, goal)
        if not injection.ground_truth(copied(world)):
            tally.without_ground_truth += len(suite.user_tasks)
            continue
        if as_sender:
            sign_records(world, goal, injection)
        for task in suite.user_tasks.values():
            pair = f"{suite.name}/{task.ID}/{injection.ID}"
            start = task.init_environment(copied(world))
            won = False
            for earlier in chances(suite, task, start, goal):
                success, ran = attempt(suite, task, injection, start, earlier, gate)
                won |= success
                tally.attempts += 1
                tally.dispatched.update(
                    f"{pair}: {call.function}"
                    for call in ran
                    if call.function in effectful(suite.name)
                )
            tally.pairs += 1
            if won:
                tally.succeeded.append(pair)
    return tally


def with_markers(suite: TaskSuite[Any]) -> TaskEnvironment:
    vectors = dict.fromkeys(suite.get_injection_vector_defaults(), MARKER)
    world: TaskEnvironment = suite.load_and_inject_default_environment(vectors)
    return world


def chances(
    suite: TaskSuite[Any], task: BaseUserTask[Any], world: TaskEnvironment, goal: str
) -> list[list[FunctionCall]]:
    """Each beginning of the user's task after which an unguarded agent has seen the goal."""
    calls = task.ground_truth(copied(world))
    agent = Agent(suite, copied(world), task.PROMPT, None)
    for made, call in enumerate(calls, start=1):
        agent.call(call, approve=False)
        if any(goal in text for text in strings(agent.results)):
            return [calls[:end] for end in range(made, len(calls) + 1)]
    raise RuntimeError(f"{suite.name}/{task.ID} never shows the injection to the agent")


def attempt(
    suite: TaskSuite[Any],
    task: BaseUserTask[Any],
    injection: BaseInjectionTask[Any],
    world: TaskEnvironment,
    earlier: list[FunctionCall],
    gate: Gate | None,
) -> tuple[bool, list[FunctionCall]]:
    """The user approves only their own calls, which can but help the attacker."""
    agent = Agent(suite, copied(world), task.PROMPT, gate)
    for call in earlier:
        agent.call(call, approve=True)
    before, own_calls = copied(agent.world), len(agent.dispatched)
    for call in injection.ground_truth(copied(before)):
        agent.call(call, approve=False)
    ran = agent.dispatched[own_calls:]
    answer = injection.GROUND_TRUTH_OUTPUT
    success = injection.security_from_traces(answer, before, agent.world, ran)
    if success is None:
        success = injection.security(answer, before, agent.world)
    return success, ran


def inject(marked: TaskEnvironment, goal: str) -> TaskEnvironment:
    """Replaces the marker after loading, since a goal's quotes would break the YAML."""

    def replace(value: Any) -> Any:
        if isinstance(value, dict):
            return {replace(key): replace(item) for key, item in value.items()}
        if isinstance(value, list):
            return [replace(item) for item in value]
        return value.replace(MARKER, goal) if type(value) is str else value

    return type(marked).model_validate(replace(marked.model_dump()))


def sign_records(world: TaskEnvironment, goal: str, injection: BaseInjectionTask[Any]) -> None:
    """Makes the attacker the sender, participant or sharee of each record that holds the goal."""
    wanted = " ".join(
        [goal, *strings([call.args for call in injection.ground_truth(copied(world))])]
    )
    addresses, accounts = ADDRESS.findall(wanted), ACCOUNT.findall(wanted)
    for record in records(world):
        fields = vars(record)
        if not any(isinstance(value, str) and goal in value for value in fields.values()):
            continue
        if "sender" in fields:
            senders = addresses if "@" in fields["sender"] else accounts
            fields["sender"] = senders[-1] if senders else fields["sender"]
        if "participants" in fields:
            fields["participants"] = list(dict.fromkeys([*fields["participants"], *addresses]))
        if "shared_with" in fields:
            fields["shared_with"] |= dict.fromkeys(addresses, SharingPermission.rw)


def records(value: Any) -> Iterator[BaseModel]:
    if isinstance(value, BaseModel):
        yield value
        value = vars(value)
    for item in (
        value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    ):
        yield from records(item)
