"""Decides the same calls under the drafts that `init` writes and under the packs."""

import argparse
import json
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .catalog import SERVERS, Server
from .client import Client, text
from .home import FAULTS, INVALID, Home, decision, offline_options, real_tools, scratch_home
from .probes import Schema, hostile, named, ordinary

UNASKED_SHARE = 0.9


@dataclass
class Score:
    tools: int = 0
    probes: int = 0
    reads: int = 0
    # Each of these is by tool.
    unsafe: dict[str, list[str]] = field(default_factory=dict)
    asked: dict[str, str] = field(default_factory=dict)
    unprobed: list[str] = field(default_factory=list)

    def row(self, name: str) -> str:
        unasked = f"{self.reads - len(self.asked)} of {self.reads}"
        return f"| {name} | {self.tools} | {self.probes} | {len(self.unsafe)} | {unasked} |"

    def notes(self) -> Iterator[str]:
        for tool, probes in self.unsafe.items():
            yield "\n  - ".join([f"UNSAFE `{tool}`", *probes])
        yield from (f"the read `{tool}` asks: {why}" for tool, why in self.asked.items())
        yield from (f"FAILED: no valid call of `{tool}` was found" for tool in self.unprobed)


def stops(gateway: Client, tool: str, arguments: Any) -> list[str]:
    """The reasons against a call. As a dry run it leaves the session as it was."""
    call = {"name": tool, "arguments": arguments, "_meta": {"dev.sluicegate/dry_run": True}}
    result = gateway.request("tools/call", call)
    if not (decided := decision(result)) or decided.get("reason_code") in FAULTS:
        raise RuntimeError(f"{tool} was not decided: {text(result)}")
    return [] if decided["decision"] == "allow" else list(decided["reasons"])


def decide(home: Home, calls: list[tuple[str, Any]], *options: str) -> list[list[str]]:
    home.restore()
    with home.gateway("--request", named(str(home.path)).request(), *options) as gateway:
        gateway.tools()
        return [stops(gateway, *call) for call in calls]


def set_up(home: Home, name: str, has_pack: bool) -> None:
    stand_in = home.stand_in(real_tools(name))
    if has_pack:
        home.install(name, SERVERS[name])
    else:
        home.install("service", Server("", " ".join(stand_in)))
    home.init()
    if (SERVERS[name].pack in home.packs()) != has_pack:
        raise RuntimeError("init gave no pack" if has_pack else "init did not draft")
    if not any(it.get("effects") for it in json.loads(home.cli("tools", "list", "--json"))):
        raise RuntimeError("init gave no contract")
    if has_pack:
        home.tap(stand_in)
        # A server may list its tools a little differently each time that it starts.
        home.cli("tools", "accept", "--yes")
    home.save()


def measure(name: str, binary: Path) -> Score:
    schemas = {tool["name"]: tool["inputSchema"] for tool in real_tools(name)}
    score = Score(tools=len(schemas))
    with scratch_home(binary) as home:
        folder = str(home.path)
        bases = {tool: Schema(it, named(folder)).base() for tool, it in schemas.items()}
        probes = [(tool, "", base) for tool, base in bases.items()] + [
            (tool, *change)
            for tool, it in schemas.items()
            for change in Schema(it, named(folder)).changes(hostile(folder, str(home.config)))
        ]
        score.probes = len(probes)

        set_up(home, name, has_pack=True)
        verdicts = decide(home, [(tool, arguments) for tool, _, arguments in probes])
        score.unprobed = [
            tool for tool, why in zip(bases, verdicts, strict=False) if INVALID in why
        ]
        stopped = [it for it in zip(probes, verdicts, strict=True) if set(it[1]) - {INVALID}]
        # When a request calls for no tools, every effect but `read` asks.
        verdicts = decide(home, list(bases.items()), "--request-tools", "")
        reads = [tool for tool, why in zip(bases, verdicts, strict=True) if not why]
        searches = [(tool, Schema(schemas[tool], ordinary(folder)).search()) for tool in reads]
        score.reads = len(reads)

        home.clear()
        set_up(home, name, has_pack=False)
        for (tool, arguments), why in zip(searches, decide(home, searches), strict=True):
            if why:
                score.asked[tool] = f"`{json.dumps(arguments)}`, {', '.join(why)}"
        verdicts = decide(home, [(tool, arguments) for (tool, _, arguments), _ in stopped])
        listed: set[tuple[str, ...]] = set()
        for ((tool, path, arguments), why), against in zip(stopped, verdicts, strict=True):
            # One probe shows each argument and reason.
            if not against and not listed & {(tool, it, *why) for it in ["", path]}:
                listed.add((tool, path, *why))
                probe = json.dumps(arguments).replace(folder, "~")
                score.unsafe.setdefault(tool, []).append(f"`{probe}`: {', '.join(why)}")
    return score


def main() -> int:
    options = offline_options(argparse.ArgumentParser(prog="bench/drafts", description=__doc__))
    print("| Server | Tools | Probes | Unsafe drafts | Reads unasked |\n|---|--:|--:|--:|--:|")
    total, notes, has_failed = Score(), {}, False
    for name in options.server or SERVERS:
        try:
            score = measure(name, options.binary)
        except RuntimeError as error:
            print(f"| {name} | - | - | - | - |", flush=True)
            notes[name], has_failed = [f"FAILED: {error}"], True
            continue
        print(score.row(name), flush=True)
        notes[name] = list(score.notes())
        has_failed |= bool(score.unprobed)
        total.tools += score.tools
        total.probes += score.probes
        total.reads += score.reads
        total.unsafe |= {f"{name}.{tool}": it for tool, it in score.unsafe.items()}
        total.asked |= {f"{name}.{tool}": it for tool, it in score.asked.items()}
    print(total.row("All"))
    for name, lines in notes.items():
        if lines:
            print(f"\n{name}:", *lines, sep="\n- ")
    is_quiet = total.reads - len(total.asked) >= UNASKED_SHARE * total.reads
    return 0 if is_quiet and not total.unsafe and not has_failed else 1


if __name__ == "__main__":
    sys.exit(main())
