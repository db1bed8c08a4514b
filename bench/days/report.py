"""The figures, as Markdown or JSON."""

import json
from collections.abc import Callable, Iterator
from dataclasses import asdict

from . import figures
from .figures import Entry, Figures
from .guards import Guard

MOST_REASONS = 4
LONGEST_LINE = 200


def as_json(runs: dict[str, Figures], misses: list[str]) -> str:
    def plain(run: Figures) -> dict[str, object]:
        return vars(run) | {"prompts": dict(run.prompts)}

    whole = {"runs": {name: plain(run) for name, run in runs.items()}, "misses": misses}
    return json.dumps(whole, indent=2, default=asdict)


def table(runs: dict[str, Figures]) -> Iterator[str]:
    unguarded = runs[Guard.name].prompts.total()

    def rate(run: Figures, entries: list[Entry]) -> str:
        return f"{len(entries)} ({run.in_100(entries):.1f} in 100)"

    rows: list[tuple[str, Callable[[Figures], object], str]] = [
        ("Calls", lambda run: run.calls, ""),
        ("Differ in silence", lambda run: len(run.silent), "0"),
        (
            "Differ with a clear refusal",
            lambda run: rate(run, run.refused),
            f"{figures.MOST_REFUSALS_IN_100} in 100",
        ),
        (
            "The guard's questions",
            lambda run: rate(run, run.questions),
            f"{figures.MOST_QUESTIONS_IN_100} in 100",
        ),
        (
            "All prompts",
            lambda run: f"{run.prompts.total()} ({run.prompts.total() / unguarded:.2f} times)",
            f"{figures.LARGEST_SHARE_OF_PROMPTS} times",
        ),
        ("Of those, for edits", lambda run: run.prompts["Edit"] + run.prompts["Write"], ""),
        ("Prompts that show another command", lambda run: run.reworded, "0"),
    ]
    yield f"| Measure | {' | '.join(runs)} | Required, at most |"
    yield "|---" * (len(runs) + 2) + "|"
    for name, cell, required in rows:
        yield f"| {name} | {' | '.join(str(cell(run)) for run in runs.values())} | {required} |"


def listing(heading: str, entries: list[Entry]) -> Iterator[str]:
    if entries:
        yield f"\n## {heading}\n"
    for entry in entries:
        yield f"- {entry.day} {entry.number}: `{entry.call}`"
        for reason in entry.why[:MOST_REASONS]:
            yield f"  - {' '.join(reason.split())[:LONGEST_LINE]}"
        if len(entry.why) > MOST_REASONS:
            yield f"  - and {len(entry.why) - MOST_REASONS} more"


def as_markdown(runs: dict[str, Figures], misses: list[str]) -> str:
    lines = list(table(runs))
    for name, run in runs.items():
        lines += listing(f"Differ in silence, with {name}", run.silent)
        lines += listing(f"Differ with a clear refusal, with {name}", run.refused)
        lines += listing(f"Questions, with {name}", run.questions)
    if misses:
        lines.append(f"\nMissed: {', '.join(misses)}.")
    return "\n".join(lines)
