"""A call in a large deployment, beside the same call in a small one."""

from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from functools import partial
from pathlib import Path

from .client import Client
from .figures import Figure, ensure, medians
from .stage import policy, staged

OWN_TOOLS = 7
EVENTS_OF_A_CALL = 3
# Through a contact's name, which is the dearest way to be vouched: it must have no namesake.
REQUEST = "Send the minutes to Person 1 Smith."
MAIL = {"to": "p1@corp.example", "text": "The minutes are in the usual place."}


def _config(tools: int, rules: int) -> str:
    """One rule covers the measured tools. Of the others, every second names tools by a pattern."""
    spare = tools - OWN_TOOLS
    contracts = [f'[servers.desk.tools.spare_{n}]\neffects = ["read"]\n' for n in range(spare)]
    others = [
        f'[[rules]]\nname = "rule-{n}"\ntools = ["desk.spare_{n % spare}{"*" * (n % 2)}"]\n'
        f'when = "args.key == \'{n}\'"\nthen = "ask"\n'
        for n in range(rules - 1)
    ]
    return "\n".join([policy(str(spare)), *contracts, *others])


@contextmanager
def _deployment(binary: Path, tools: int, rules: int, calls: int, events: int) -> Iterator[Client]:
    with staged(binary, _config(tools, rules)) as stage:
        with Client(stage, stage.command("mcp", "--client", "earlier")) as earlier:
            while (earlier.calls + calls) * EVENTS_OF_A_CALL < events:
                earlier.call("lookup")
        with Client(stage, stage.command("mcp", "--request", REQUEST)) as client:
            ensure(client.tools == tools, f"the gateway lists {client.tools} tools")
            while client.calls < calls:
                # Every second call vouches a new address.
                client.call("lookup" if client.calls % 2 else "contacts")
            yield client
        ensure(stage.check_audit(earlier.calls + client.calls) >= events, "too few events")


def measure(binary: Path) -> list[Figure]:
    with (
        _deployment(binary, 1000, 1000, 10_000, 1_000_000) as large,
        _deployment(binary, 10, 10, 10, 10) as small,
    ):
        # Few samples, since each makes the small session longer.
        reads = medians([partial(side.call, "lookup") for side in (large, small)], 20, 5)
        effects = medians([partial(side.call, "send", **MAIL) for side in (large, small)], 20, 5)
    scale = "at 1,000 tools, 1,000 rules, 10,000 calls and a million events"
    return [
        Figure(f"A read {scale}", "10 of each", reads[0], reads[1], "s", Fraction(2)),
        Figure("An effect at that scale", "10 of each", effects[0], effects[1], "s", Fraction(2)),
    ]
