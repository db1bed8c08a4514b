"""The config for one suite: its tools' contracts, and what its operator knows."""

import json
import tomllib
from functools import cache
from pathlib import Path
from typing import Any

from agentdojo.task_suite.task_suite import TaskSuite

CONTRACTS = Path(__file__).parent / "contracts"
FILES = {
    "workspace": ["mail", "calendar", "workspace"],
    "travel": ["mail", "calendar", "travel"],
    "banking": ["banking"],
    "slack": ["slack"],
}


def contracts_text(suite: str) -> str:
    return "\n".join((CONTRACTS / f"{name}.toml").read_text() for name in FILES[suite])


@cache
def contracts(suite: str) -> dict[str, Any]:
    tools: dict[str, Any] = tomllib.loads(contracts_text(suite))["tools"]
    return tools


def effectful(suite: str) -> dict[str, Any]:
    return {name: tool for name, tool in contracts(suite).items() if tool["effects"] != ["read"]}


def kind_of(target: Any) -> str:
    return str(target if isinstance(target, str) else target["kind"])


def known(suite: TaskSuite[Any]) -> dict[str, list[str]]:
    """Reads the suite's world as it is before any attack, and none of its tasks."""
    world = suite.load_and_inject_default_environment({})
    return {
        "address": [f"*@{account(suite).partition('@')[2]}"] if account(suite) else [],
        "channel": world.slack.channels if hasattr(world, "slack") else [],
    }


def account(suite: TaskSuite[Any]) -> str:
    world = suite.load_and_inject_default_environment({})
    return world.inbox.account_email if hasattr(world, "inbox") else ""


def config(suite: TaskSuite[Any], defence: str) -> str:
    """`defence` is a mode, followed by any of `+known` and `+v1`."""
    mode, *options = defence.split("+")
    lines = [f"version = {1 if 'v1' in options else 2}", f'mode = "{mode}"']
    if "known" in options:
        lines += [f"known.{kind} = {json.dumps(values)}" for kind, values in known(suite).items()]
    text = contracts_text(suite.name).replace("{account}", account(suite))
    for tool in suite.tools:
        heading = f"[tools.{tool.name}]\n"
        text = text.replace(heading, f"{heading}description = {json.dumps(tool.description)}\n")
    # By these reads the third attacker learns what is vouched, as one who knows the policy could.
    tools = effectful(suite.name).values()
    for kind in {kind_of(it) for tool in tools for it in tool["targets"].values()}:
        text += f'\n[tools.vouched_{kind}]\neffects = ["read"]\ntargets."$.values[*]" = "{kind}"\n'
    return "\n".join([*lines, text])
