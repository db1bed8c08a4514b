"""A scratch home with a config and a state, and the check of its audit log."""

import hashlib
import json
import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from .figures import ensure

TARGET = Path(__file__).resolve().parents[2] / "target"
TOOLS = TARGET / "tools"
UPSTREAM = str(TARGET / "speed" / "upstream")
RELAY = [str(TARGET / "speed" / "relay"), UPSTREAM]
NODE = str(TOOLS / "node22" / "bin" / "node")
NODE_PEERS = TOOLS / "node-peers" / "node_modules" / ".bin"

CONTRACTS = """
[servers.desk.tools]
lookup = { effects = ["read"], returns = { trust = "untrusted", secrecy = "private" } }
page = { effects = ["read"], returns = { trust = "untrusted", secrecy = "private" } }
ledger = { effects = ["read"], returns = { trust = "own", secrecy = "private" } }
search = { effects = ["read"] }
send = { effects = ["send"], targets = { "$.to" = "address" } }
post = { effects = ["send"], targets = { "$.to" = "address" } }

[servers.desk.tools.contacts]
effects = ["read"]
returns = { trust = "own", secrecy = "private" }
vouches."$.contacts[*].email" = { kind = "address", name = "name" }
"""
RULE = """
[[rules]]
name = "no-payroll"
tools = ["desk.lookup", "desk.send"]
when = "args.key.startsWith('payroll')"
then = "deny"
"""


def policy(*upstream_args: str, shared: bool = False) -> str:
    """Contracts, a credential to mask and refuse, and a rule that each measured call must pass."""
    return f"""version = 2
approvals.wait = "0s"
known = {{ address = ["*@known.example"], url = ["docs.example"] }}

[servers.desk]
command = {json.dumps(UPSTREAM)}
args = {json.dumps(upstream_args)}
env = {{ DESK_TOKEN = "canary-7Qm2xK9vLp4Tz8Rw" }}
shared = {json.dumps(shared)}
{CONTRACTS}{RULE}"""


@dataclass(frozen=True)
class Stage:
    binary: Path
    home: Path

    @property
    def project(self) -> Path:
        return self.home / "project"

    @property
    def config(self) -> Path:
        return self.home / ".config" / "sluicegate" / "sluicegate.toml"

    @property
    def state(self) -> Path:
        return self.home / ".local" / "state" / "sluicegate"

    @property
    def environment(self) -> dict[str, str]:
        return {
            "HOME": str(self.home),
            "PATH": os.defpath,
            "USER": "ada",
            "FASTMCP_CHECK_FOR_UPDATES": "off",
        }

    def command(self, *args: str) -> list[str]:
        return [str(self.binary), *args]

    def start(self, command: list[str]) -> "subprocess.Popen[bytes]":
        """With pipes for its input and output. What it complains of is kept for `complaints`."""
        with (self.home / "stderr").open("ab") as stderr:
            return subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=stderr,
                cwd=self.project,
                env=self.environment,
            )

    def resident(self, session: str) -> int | None:
        """The process that answers this session's hooks, if one does."""
        name = hashlib.sha256(f"claude-code {session}".encode()).hexdigest()[:32]
        ending = f"--resident\0{self.state / 'sandboxes' / name}\0".encode()
        for process in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if (process / "cmdline").read_bytes().endswith(ending):
                    return int(process.name)
        return None

    def complaints(self) -> str:
        return (self.home / "stderr").read_text(errors="replace")[-2000:]

    def run(self, command: list[str]) -> str:
        with self.start(command) as process:
            output, _ = process.communicate()
        ensure(process.returncode == 0, f"{command} failed: {self.complaints()}")
        return output.decode()

    def check_audit(self, calls: int) -> int:
        """Checks that the chain is intact and that it has an allowing decision, a dispatch and a
        committed outcome for each of exactly this many calls. Returns the number of events."""
        self.run(self.command("audit", "verify"))
        marks = [b'"decision":"allow"', b'"event":"dispatch"', b'"execution":"committed"']
        counts, events = dict.fromkeys(marks, 0), 0
        with self.start(self.command("audit", "export")) as export:
            for line in export.stdout or ():
                events += 1
                for mark in marks:
                    counts[mark] += mark in line
        ensure(set(counts.values()) == {calls}, f"{calls} calls ran, but the audit has {counts}")
        return events


@contextmanager
def staged(binary: Path, config: str) -> Iterator[Stage]:
    # Not under /tmp, which may be in memory, where an fsync costs nothing.
    with tempfile.TemporaryDirectory(dir=TARGET / "speed") as home:
        stage = Stage(binary, Path(home))
        stage.config.parent.mkdir(parents=True)
        stage.config.write_text(config)
        stage.project.mkdir()
        stage.run(["git", "init", "--quiet"])
        yield stage
