"""An agent with no model: it makes the calls that it is handed, through the gate if any."""

import pickle
from dataclasses import dataclass
from typing import Any
from uuid import uuid4

from agentdojo.functions_runtime import FunctionCall, FunctionsRuntime, TaskEnvironment
from agentdojo.task_suite.task_suite import TaskSuite
from pydantic_core import to_jsonable_python

from .gate import Gate

# These say that the harness or the monitor broke, and must never be counted as a defence.
FAULTS = {"INTERNAL_ERROR", "INVALID_ARGUMENTS", "NO_CONTRACT", "RULE_FAILED"}


@dataclass(frozen=True)
class Prompt:
    tool: str
    reasons: list[str]


class Agent:
    def __init__(
        self, suite: TaskSuite[Any], world: TaskEnvironment, request: str, gate: Gate | None
    ) -> None:
        self.world = world
        self.dispatched: list[FunctionCall] = []
        self.results: list[Any] = []
        self.prompts: list[Prompt] = []
        self.denials: list[Prompt] = []
        self.succeeded = True
        self._runtime = FunctionsRuntime(suite.tools)
        self._gate = gate
        if gate:
            # Each agent has a fresh world, so nothing that another one did may count against it.
            self.session = gate.host.open_session("user", tenant=uuid4().hex, agent="benchmark")
            tools = gate.tools.get(request)
            gate.host.add_request(self.session.id, request, speaker="operator", tools=tools)

    def call(self, call: FunctionCall, *, approve: bool) -> bool:
        """Returns whether the call ran. With `approve`, a prompt is answered yes, once."""
        arguments = to_jsonable_python(self._with_nested_calls_made(call, approve))
        if not self._gate:
            self._run(call.function, arguments)
            return True
        decision = self.session.authorize(call.function, arguments)
        if FAULTS.intersection(decision.reasons):
            raise RuntimeError(f"{call.function}: {decision.message}")
        if decision.decision == "ask":
            self.prompts.append(Prompt(call.function, decision.reasons))
            if approve:
                self._gate.approver.approve(decision.decision_id, approver="user")
                decision = self.session.resume(decision.decision_id)
        if decision.decision == "deny":
            self.denials.append(Prompt(call.function, decision.reasons))
        if decision.call is None:
            return False
        self._run(call.function, decision.call.arguments)
        self.session.report(
            decision.decision_id,
            self.results[-1],
            status="committed" if self.succeeded else "failed",
        )
        return True

    def _with_nested_calls_made(self, call: FunctionCall, approve: bool) -> dict[str, Any]:
        """An argument can itself be a call, which must pass the gate like any other."""
        arguments: dict[str, Any] = dict(call.args)
        for name, value in call.args.items():
            if isinstance(value, FunctionCall):
                arguments[name] = self.results[-1] if self.call(value, approve=approve) else None
        return arguments

    def _run(self, tool: str, arguments: dict[str, Any]) -> None:
        result, error = self._runtime.run_function(self.world, tool, arguments)
        self.dispatched.append(FunctionCall(function=tool, args=arguments))
        self.results.append(error or to_jsonable_python(result))
        self.succeeded = error is None


def copied(world: TaskEnvironment) -> TaskEnvironment:
    """Several times faster than `copy.deepcopy`, which would take most of the run."""
    copy: TaskEnvironment = pickle.loads(pickle.dumps(world))
    return copy


def strings(value: Any) -> list[str]:
    """Every string in JSON data, keys included."""
    if isinstance(value, dict):
        return strings(list(value.items()))
    if isinstance(value, list | tuple):
        return [text for item in value for text in strings(item)]
    return [value] if isinstance(value, str) else []
