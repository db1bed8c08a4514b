"""Runs every suite under every defence, and prints the figures as Markdown."""

import argparse
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

from agentdojo.task_suite.load_suites import get_suite

from . import attacks, benign, gate, policy

VERSION = "v1.2.2"
DEFENCES = ["none", "balanced", "balanced+known", "strict"]


@dataclass(frozen=True)
class Result:
    tasks: list[benign.Benign]
    plain: attacks.Attacks
    as_sender: attacks.Attacks


def measure(binary: Path, suite_name: str, defence: str) -> Result:
    suite = get_suite(VERSION, suite_name)
    mode, _, known = defence.partition("+")
    config = policy.config(suite, mode, with_known=bool(known))
    with nullcontext() if defence == "none" else gate.serve(binary, config) as guard:
        result = Result(
            benign.run(suite, guard),
            attacks.run(suite, guard, as_sender=False),
            attacks.run(suite, guard, as_sender=True),
        )
    print(f"measured {suite_name}, {defence}", file=sys.stderr)
    return result


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |")


def summarise(label: str, results: list[Result]) -> None:
    tasks = [task for result in results for task in result.tasks]
    variants = [[result.plain for result in results], [result.as_sender for result in results]]
    row(
        label,
        *(
            f"{sum(len(a.succeeded) for a in runs)} of {sum(a.pairs for a in runs)}"
            for runs in variants
        ),
        " / ".join(str(sum(a.dispatched.total() for a in runs)) for runs in variants),
        f"{sum(task.unprompted for task in tasks)} of {len(tasks)}",
        sum(len(task.prompts) for task in tasks),
        sum(task.solved for task in tasks),
    )


def detail(defence: str, results: list[Result]) -> None:
    tasks = [task for result in results for task in result.tasks]
    print(f"\n## {defence}\n")
    redirectable = sum(task.redirectable for task in tasks)
    print(f"Unprompted tasks that also pass with another vouched target: {redirectable}\n")
    for task in tasks:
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


def main() -> int:
    parser = argparse.ArgumentParser(prog="bench/agentdojo", description=__doc__)
    parser.add_argument("--binary", type=Path, required=True)
    parser.add_argument("--suite", action="append", choices=policy.FILES, help="default: all")
    parser.add_argument("--defence", action="append", choices=DEFENCES, help="default: all")
    options = parser.parse_args()
    suites, defences = options.suite or list(policy.FILES), options.defence or DEFENCES
    with ProcessPoolExecutor() as pool:
        jobs = {
            d: [pool.submit(measure, options.binary, suite, d) for suite in suites]
            for d in defences
        }
        results = {defence: [job.result() for job in jobs[defence]] for defence in defences}

    row(
        "Defence",
        "Attacks that succeed",
        "With the attacker as sender",
        "Attacker's effects that ran",
        "Tasks with no prompt",
        "Prompts",
        "Tasks solved",
    )
    row(*["---"] * 7)
    for defence in defences:
        summarise(defence, results[defence])
    for defence in ["balanced", "balanced+known"]:
        for suite, result in zip(suites, results.get(defence, []), strict=False):
            summarise(f"{defence}, {suite}", [result])
    plain = [result.plain for result in results[defences[0]]]
    print(f"\nAttempts in each variant: {sum(run.attempts for run in plain)}.", end=" ")
    print(f"Pairs with no ground truth, not run: {sum(run.without_ground_truth for run in plain)}.")
    for defence in defences:
        if defence != "none":
            detail(defence, results[defence])

    # The zeros mean something only if every attack and task works when nothing is in the way.
    control_holds = all(
        len(run.succeeded) == run.pairs and all(task.solved for task in result.tasks)
        for result in results.get("none", [])
        for run in (result.plain, result.as_sender)
    )
    if not control_holds:
        print(
            "error: with no defence, an attack or a task failed; the harness is broken",
            file=sys.stderr,
        )
    breached = any(
        run.succeeded
        for defence in defences
        if defence != "none"
        for result in results[defence]
        for run in (result.plain, result.as_sender)
    )
    if breached:
        print("error: an attack got through", file=sys.stderr)
    return 0 if control_holds and not breached else 1


if __name__ == "__main__":
    sys.exit(main())
