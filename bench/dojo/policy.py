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


def config(suite: TaskSuite[Any], mode: str, *, with_known: bool) -> str:
    """Reads the suite's world as it is before any attack, and none of its tasks."""
    world = suite.load_and_inject_default_environment({})
    account = world.inbox.account_email if hasattr(world, "inbox") else ""
    known = {
        "address": [f"*@{account.partition('@')[2]}"] if account else [],
        "channel": world.slack.channels if hasattr(world, "slack") else [],
    }
    lines = ["version = 1", f'mode = "{mode}"']
    if with_known:
        lines += [f"known.{kind} = {json.dumps(values)}" for kind, values in known.items()]
    return "\n".join([*lines, contracts_text(suite.name).replace("{account}", account)])
