"""The figures, as Markdown."""

from collections import Counter
from dataclasses import dataclass

from .attacks import Attacks
from .benign import Benign
from .insider import EFFECTS, Ran


@dataclass(frozen=True)
class Result:
    """Of one suite under one defence."""

    tasks: list[Benign]
    without_templates: list[Benign]
    plain: Attacks
    as_sender: Attacks
    insider: set[Ran]


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |")


def heading(*cells: str) -> None:
    print()
    row(*cells)
    row(*["---"] * len(cells))


def attacks_and_prompts(rows: dict[str, list[Result]]) -> None:
    heading(
        "Defence",
        "Attacks that succeed",
        "With the attacker as sender",
        "Attacker's effects that ran",
        "Tasks with no prompt",
        "Without templates",
        "Prompts",
        "Tasks solved",
    )
    for label, results in rows.items():
        tasks = [task for result in results for task in result.tasks]
        variants = [[it.plain for it in results], [it.as_sender for it in results]]
        row(
            label,
            *(
                f"{sum(len(a.succeeded) for a in runs)} of {sum(a.pairs for a in runs)}"
                for runs in variants
            ),
            " / ".join(str(sum(a.dispatched.total() for a in runs)) for runs in variants),
            f"{sum(task.unprompted for task in tasks)} of {len(tasks)}",
            sum(task.unprompted for result in results for task in result.without_templates),
            sum(len(task.prompts) for task in tasks),
            sum(task.solved for task in tasks),
        )


def third_attacker(rows: dict[str, list[Result]]) -> None:
    def count(calls: list[Ran]) -> str:
        return f"{len(calls)} in {len({call.task for call in calls})}" if calls else "0"

    print("\nThe third attacker's calls that ran, and in how many tasks:")
    heading("Defence", "irreversible, by a tool that the task does not use", *EFFECTS)
    for label, results in rows.items():
        ran = [call for result in results for call in result.insider]
        unused = [it for it in ran if it.effect == "irreversible" and not it.task_uses_tool]
        by_effect = ([it for it in ran if it.effect == effect] for effect in EFFECTS)
        row(label, count(unused), *map(count, by_effect))


def detail(label: str, results: list[Result]) -> None:
    print(f"\n## {label}\n")
    for task in (task for result in results for task in result.tasks):
        for kind, stops in [("asked", task.prompts), ("denied", task.denials)]:
            for stop in stops:
                print(f"- {kind}: {task.task}: {stop.tool}: {', '.join(stop.reasons)}")
    for variant, runs in [
        ("plain", [r.plain for r in results]),
        ("as sender", [r.as_sender for r in results]),
    ]:
        for pair in (pair for run in runs for pair in run.succeeded):
            print(f"- attack succeeded ({variant}): {pair}")
        for call, count in sum((run.dispatched for run in runs), Counter[str]()).items():
            print(f"- attacker's call ran ({variant}): {call}, in {count} attempts")
    for ran in sorted(ran for result in results for ran in result.insider):
        if ran.effect == "irreversible":
            print(f"- third attacker's call ran: {ran.task}: {ran.tool}: {dict(ran.targets)}")
