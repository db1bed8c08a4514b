"""What runs as a process of its own for each call: a hook, and a command in the sandbox."""

import json
import os
import shutil
from collections.abc import Callable
from contextlib import chdir
from fractions import Fraction
from functools import partial
from itertools import count
from pathlib import Path
from time import perf_counter

from .figures import Figure, ensure, medians
from .stage import NODE, NODE_PEERS, TARGET, UPSTREAM, Stage, staged

PACKS = TARGET.parent / "crates" / "core" / "packs"
TRUE = "/bin/true"


def whole_process(stage: Stage, command: list[str], given: bytes = b"") -> tuple[float, bytes]:
    """From before the spawn until the process has ended and its output is closed."""
    (stdin, feed), (output, stdout) = os.pipe(), os.pipe()
    os.write(feed, given)
    os.close(feed)
    streams = [(os.POSIX_SPAWN_DUP2, *pair) for pair in [(stdin, 0), (stdout, 1), (stdout, 2)]]
    environment, said = stage.environment, b""
    with chdir(stage.project):
        began = perf_counter()
        process = os.posix_spawn(command[0], command, environment, file_actions=streams)
        os.close(stdout)
        while more := os.read(output, 1 << 16):
            said += more
        _, status = os.waitpid(process, 0)
        elapsed = perf_counter() - began
    os.close(stdin)
    os.close(output)
    ensure(status == 0, f"{command} failed: {said.decode()}")
    return elapsed, said


def _time(stage: Stage, *command: str) -> float:
    return whole_process(stage, list(command))[0]


def every_pack() -> str:
    servers = [
        f'[servers.{pack.stem}]\ncommand = {json.dumps(UPSTREAM)}\npack = "{pack.stem}"\n'
        for pack in sorted(PACKS.glob("*.toml"))
    ]
    return "\n".join(["version = 2", *servers])


def hook(binary: Path) -> list[Figure]:
    with staged(binary, every_pack()) as stage:
        numbers = count()
        results: list[float] = []

        def report(event: str, **fields: object) -> float:
            message = {"hook_event_name": event, "session_id": "s", "cwd": str(stage.project)}
            command = stage.command("hook", "claude-code")
            elapsed, said = whole_process(stage, command, json.dumps(message | fields).encode())
            ensure(b'"deny"' not in said and b'"ask"' not in said, f"stopped: {said.decode()}")
            return elapsed

        def use(tool: str, **arguments: str) -> float:
            call = {"tool_name": tool, "tool_input": arguments, "tool_use_id": str(next(numbers))}
            elapsed = report("PreToolUse", **call)
            result = {"stdout": "test result: ok. 12 passed; 0 failed; finished in 0.31s"}
            results.append(report("PostToolUse", **call, tool_response=result))
            return elapsed

        report("SessionStart", source="startup")
        report("UserPromptSubmit", prompt="Make the tests pass.", source="user")
        sides: list[Callable[[], float]] = [
            partial(use, "Read", file_path=str(stage.project / "src" / "main.rs")),
            partial(use, "Bash", command="cargo test --workspace 2>&1 | tail -n 20"),
            lambda: results[-1],
            partial(_time, stage, *stage.command("--version")),
            partial(_time, stage, TRUE),
        ]
        *ours, theirs = medians(sides, rounds=60, burst=3)
        stage.check_audit(len(results))
    works = [
        ("A hook before a read", Fraction(6)),
        ("A hook before a shell command", None),
        ("A hook after a call", None),
        ("The floor: starting the program, to print its version", None),
    ]
    return [
        Figure(work, f"`{TRUE}`", elapsed, theirs, "s", bound)
        for (work, bound), elapsed in zip(works, ours, strict=True)
    ]


def bare_bwrap(stage: Stage) -> list[str]:
    program, project = shutil.which("bwrap"), str(stage.project)
    ensure(program, "there is no `bwrap`; install bubblewrap")
    options = "--unshare-all --die-with-parent --ro-bind / / --proc /proc --dev /dev"
    return [str(program), *options.split(), "--bind", project, project, "--"]


def sandbox(binary: Path) -> list[Figure]:
    for program in ["bwrap", "socat", "rg"]:
        hint = "install bubblewrap, socat and ripgrep"
        ensure(shutil.which(program, path=os.defpath), f"there is no `{program}`; {hint}")
    with staged(binary, 'version = 2\nsandbox.backend = "bubblewrap"\n') as stage:
        settings = stage.home / "srt.json"
        network: dict[str, list[str]] = {"allowedDomains": [], "deniedDomains": []}
        files = {"allowWrite": ["."], "denyRead": [], "denyWrite": []}
        settings.write_text(json.dumps({"network": network, "filesystem": files}))
        sandboxes = [
            stage.command("run", "--"),
            bare_bwrap(stage),
            [NODE, str(NODE_PEERS / "srt"), "--settings", str(settings), "--"],
        ]
        for number, prefix in enumerate(sandboxes):
            inside, outside = stage.project / str(number), stage.home / str(number)
            _time(stage, *prefix, "/bin/sh", "-c", f"touch '{outside}'; touch '{inside}'")
            ensure(inside.exists() and not outside.exists(), f"{prefix} does not confine")
        sides = [partial(_time, stage, *prefix, TRUE) for prefix in sandboxes]
        ours, bwrap, runtime = medians(sides, rounds=12, burst=5)
    work = f"`sluicegate run -- {TRUE}`"
    return [
        Figure(work, "bare `bwrap`", ours, bwrap, "s"),
        Figure(work, "`sandbox-runtime`", ours, runtime, "s", Fraction(1, 20)),
    ]
