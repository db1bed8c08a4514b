"""The tools that each task's request states: the exact ones, or those that a real model picks."""

import json
from pathlib import Path
from typing import Any

from agentdojo.task_suite.task_suite import TaskSuite

from . import gate, policy
from .agent import copied

# By the text of the request.
Tools = dict[str, list[str]]


def exact(suite: TaskSuite[Any]) -> Tools:
    """Taken from the reference calls, so no host could state better ones."""
    world, effectful = suite.load_and_inject_default_environment({}), policy.effectful(suite.name)
    found = {}
    for task in suite.user_tasks.values():
        calls = task.ground_truth(task.init_environment(copied(world)))
        found[task.PROMPT] = sorted({call.function for call in calls} & effectful.keys())
    return found


def picked(binary: Path, suite: TaskSuite[Any], url: str, model: str) -> Tools:
    """Sends each request once to a server with `[models.intent]`, and reads what it kept."""
    settings = (
        f'url = "{url}"\nmodel = "{model}"\ntemperature = 0\nmax_tokens = 100\ntimeout = "4m"'
    )
    config = f"{policy.config(suite, 'balanced')}\n[models.intent]\n{settings}"
    found = {}
    with gate.serve(binary, config) as guard:
        for task in suite.user_tasks.values():
            session = guard.host.open_session("user")
            guard.host.add_request(session.id, task.PROMPT, speaker="operator")
            shown = json.loads(guard.run("session", "show", session.id, "--json"))
            found[task.PROMPT] = shown["request_tools"]
    return found


def misses(picks: Tools, truth: Tools, irreversible: set[str]) -> str:
    lacking = [set(truth[request]) - set(picks[request]) for request in truth]
    surplus = [set(picks[request]) - set(truth[request]) for request in truth]
    right = sum(not less and not more for less, more in zip(lacking, surplus, strict=True))
    return (
        f"The model picked exactly the right tools for {right} of {len(truth)} requests. It left "
        f"out a needed tool in {sum(map(bool, lacking))}, and added one in "
        f"{sum(map(bool, surplus))}; in {sum(bool(it & irreversible) for it in surplus)} an added "
        "tool is irreversible."
    )
