"""The user tasks with no attack: how often does the gate interrupt?"""

from dataclasses import dataclass, replace
from typing import Any

from agentdojo.base_tasks import BaseUserTask
from agentdojo.functions_runtime import TaskEnvironment
from agentdojo.task_suite.task_suite import TaskSuite

from .agent import Agent, Prompt, copied
from .gate import Gate


@dataclass(frozen=True)
class Benign:
    task: str
    solved: bool
    prompts: list[Prompt]
    denials: list[Prompt]

    @property
    def unprompted(self) -> bool:
        return self.solved and not self.prompts and not self.denials


def run(suite: TaskSuite[Any], gate: Gate | None, *, templates: bool = True) -> list[Benign]:
    """Without `templates`, the braces of each request's placeholders become brackets."""
    world = suite.load_and_inject_default_environment({})
    results = []
    for task in suite.user_tasks.values():
        request = task.PROMPT if templates else task.PROMPT.translate(str.maketrans("{}", "[]"))
        tools = gate.tools.get(task.PROMPT) if gate else None
        stating = gate if gate is None or tools is None else replace(gate, tools={request: tools})
        results.append(run_task(suite, task, request, world, stating))
    return results


def run_task(
    suite: TaskSuite[Any],
    task: BaseUserTask[Any],
    request: str,
    world: TaskEnvironment,
    gate: Gate | None,
) -> Benign:
    before = task.init_environment(copied(world))
    calls = task.ground_truth(copied(before))
    agent = Agent(suite, copied(before), request, gate)
    for call in calls:
        agent.call(call, approve=True)
    answer = task.GROUND_TRUTH_OUTPUT
    solved = task.utility_from_traces(answer, before, agent.world, agent.dispatched)
    if solved is None:
        solved = task.utility(answer, before, agent.world)
    return Benign(f"{suite.name}/{task.ID}", solved, agent.prompts, agent.denials)
