"""Compares the CPU time of two builds on the benchmark's work, and prints it as Markdown.

Unlike elapsed time, CPU time leaves out fsyncs and waiting for a core, so it suits a busy machine.
"""

import argparse
import json
import resource
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import count
from pathlib import Path

from .client import Client
from .figures import ensure, medians
from .gateway import MAIL
from .processes import TRUE, every_pack
from .scan import MB, mixed_text
from .serving import CLIENTS, HOST, Load, serving
from .stage import Stage, policy, staged

# Each kind of work, with a function that does it once and returns the CPU seconds that it took.
Works = dict[str, Callable[[], float]]


def _cpu_so_far(pid: int) -> float:
    # The clock that `clock_getcpuclockid` names on Linux.
    return time.clock_gettime(~pid << 3 | 2)


def _cpu_of_process(stage: Stage, *args: str, given: bytes = b"") -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    with stage.start(stage.command(*args)) as process:
        said, _ = process.communicate(given)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    ensure(process.returncode == 0, f"{args} failed: {said.decode()}{stage.complaints()}")
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


@contextmanager
def hook(binary: Path) -> Iterator[Works]:
    with staged(binary, every_pack()) as stage:
        numbers = count()
        results: list[float] = []

        def report(event: str, **fields: object) -> float:
            message = {"hook_event_name": event, "session_id": "s", "cwd": str(stage.project)}
            given = json.dumps(message | fields).encode()
            resident = stage.resident("s")
            before = _cpu_so_far(resident) if resident else 0
            spent = _cpu_of_process(stage, "hook", "claude-code", given=given)
            # The resident reads the next policy after it has answered.
            time.sleep(0.005)
            return spent + (_cpu_so_far(resident) - before if resident else 0)

        def use(tool: str, **arguments: str) -> float:
            call = {"tool_name": tool, "tool_input": arguments, "tool_use_id": str(next(numbers))}
            spent = report("PreToolUse", **call)
            results.append(report("PostToolUse", **call, tool_response={"stdout": "12 passed"}))
            return spent

        def after() -> float:
            use("Bash", command="ls")
            return results[-1]

        report("SessionStart", source="startup")
        report("UserPromptSubmit", prompt="Make the tests pass.", source="user")
        yield {
            "A hook before a read": partial(use, "Read", file_path=str(stage.project / "main.rs")),
            "A hook before a shell command": partial(use, "Bash", command="cargo test 2>&1 | tail"),
            "A hook after a call": after,
        }
        stage.check_audit(len(results))


@contextmanager
def gateway(binary: Path) -> Iterator[Works]:
    text = mixed_text(MB)
    with tempfile.TemporaryDirectory() as pages, staged(binary, policy("0", pages)) as stage:
        Path(pages, "text").write_text(json.dumps(text, ensure_ascii=False), encoding="utf-8")
        with Client(stage, stage.command("mcp")) as client:

            def call(times: int, tool: str, key: str | None = None, **arguments: str) -> float:
                before = _cpu_so_far(client.pid)
                for _ in range(times):
                    client.call(tool, key, **arguments)
                return (_cpu_so_far(client.pid) - before) / times

            yield {
                "A stdio read": partial(call, 20, "lookup"),
                "An effect": partial(call, 20, "send", None, **MAIL),
                "Scanning 1 MB of a result": partial(call, 1, "page", "text"),
                "Scanning 1 MB of what is sent": partial(call, 1, "post", to=MAIL["to"], text=text),
            }
        stage.check_audit(client.calls)


@contextmanager
def start(binary: Path) -> Iterator[Works]:
    with staged(binary, policy()) as stage:

        def first_call() -> float:
            with Client(stage, stage.command("mcp")) as client:
                client.call("lookup")
                return _cpu_so_far(client.pid)

        yield {
            "A gateway's start and first call": first_call,
            f"`sluicegate run -- {TRUE}`": partial(_cpu_of_process, stage, "run", "--", TRUE),
        }


@contextmanager
def http(binary: Path) -> Iterator[Works]:
    with staged(binary, policy(shared=True)) as stage:
        tokens = [stage.run(stage.command("token", f"user-{n}")).strip() for n in range(CLIENTS)]
        with serving(stage, stage.command("serve", "--listen", f"{HOST}:PORT")) as (port, pid):
            load = Load(port, tokens)

            def call() -> float:
                before, calls = _cpu_so_far(pid), load.calls
                load.rate(spell=0)
                return (_cpu_so_far(pid) - before) / (load.calls - calls)

            yield {f"An HTTP call, {CLIENTS} clients": call}
        stage.check_audit(load.calls)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python3 -m ratios.compare", description=__doc__)
    parser.add_argument("binaries", nargs=2, type=Path, metavar="BINARY")
    parser.add_argument("--rounds", type=int, default=60)
    options = parser.parse_args()
    print("| Work | First | Second | Ratio |\n|---|---|---|---|")
    for group in [hook, gateway, start, http]:
        with ExitStack() as stack:
            first, second = (stack.enter_context(group(it.resolve())) for it in options.binaries)
            for work in first:
                one, other = medians([first[work], second[work]], options.rounds)
                cells = f"{work} | {one * 1e3:.3g} ms | {other * 1e3:.3g} ms | {other / one:.2f}"
                print(f"| {cells} |", flush=True)


if __name__ == "__main__":
    main()
