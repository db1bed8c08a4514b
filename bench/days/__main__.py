"""Plays working days through the real Claude Code, with and without the guard, and compares."""

import argparse
import signal
import sys
import time
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path

from . import processes, report
from .claude import HostFailed
from .day import NAMES, Day, Invalid
from .figures import Figures, check_baseline
from .guards import Guard, HostSandbox, Sluicegate
from .play import Outcome, play
from .stage import Stage


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/day", description=__doc__)
    add = parser.add_argument
    add("--binary", type=Path, required=True, metavar="PATH", help="another build to measure")
    add("--only", action="append", choices=NAMES, help="play this day; may be repeated")
    add("--mode", default="default", choices=["default", "acceptEdits"], help="the host's mode")
    backends = ["auto", "bubblewrap", "landlock", "sandbox-runtime"]
    add("--backend", default="auto", choices=backends, help="Sluicegate's back end")
    add("--quick", action="store_true", help="no second unguarded run, and no host's sandbox")
    add("--json", action="store_true", help="print JSON, with each listed call's whole result")
    options = parser.parse_args()
    if sys.platform != "linux":
        parser.error("the benchmark runs only on Linux")
    if not options.binary.is_file():
        parser.error(f"there is no file {options.binary}")
    return options


def measure(stage: Stage, options: argparse.Namespace, runs: dict[str, Figures]) -> None:
    def run(guard: Guard) -> list[Outcome]:
        start = time.monotonic()
        outcomes = play(stage, guard, options.mode)
        took = time.monotonic() - start
        print(
            f"{stage.day.name}, {guard.name}: {len(outcomes)} calls, {took:.0f} s", file=sys.stderr
        )
        return outcomes

    if options.backend == "sandbox-runtime":
        stage.install_runtime()
    baseline = run(Guard())
    check_baseline(baseline, baseline if options.quick else run(Guard()))
    runs[Guard.name].add(stage.day.name, baseline, baseline)
    ours = Sluicegate(options.backend)
    for guard in [ours] if options.quick else [ours, HostSandbox()]:
        runs[guard.name].add(stage.day.name, baseline, run(guard))


def main() -> int:
    options = parse_options()
    processes.adopt_orphans()
    # So that a run that is ended clears up after itself.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    runs: dict[str, Figures] = defaultdict(Figures)
    for name in options.only or NAMES:
        try:
            with ExitStack() as stack:
                measure(Stage(Day.load(name), options.binary, stack), options, runs)
        except (Invalid, HostFailed) as complaint:
            print(f"error: the day `{name}` has no figures: {complaint}", file=sys.stderr)
            return 2
    misses = runs[Sluicegate.name].misses(runs[Guard.name])
    print((report.as_json if options.json else report.as_markdown)(runs, misses))
    return 1 if misses else 0


if __name__ == "__main__":
    sys.exit(main())
