"""A real `sluicegate serve` in a scratch folder."""

import os
import secrets
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from sluicegate import Client

# A request may wait for a model that runs on a CPU.
PATIENCE_SECONDS = 300


@dataclass(frozen=True)
class Gate:
    host: Client
    approver: Client
    run: Callable[..., str]
    """Runs a command of `sluicegate` on the same config and state."""
    tools: Mapping[str, list[str]] = field(default_factory=dict)
    """The tools to state for each request, by its text."""


@contextmanager
def serve(binary: Path, config_text: str) -> Iterator[Gate]:
    host_token, approver_token = secrets.token_hex(32), secrets.token_hex(32)
    with tempfile.TemporaryDirectory() as folder:
        config = Path(folder) / "sluicegate.toml"
        config.write_text(config_text)
        environment = os.environ | {
            "SLUICEGATE_STATE": str(Path(folder) / "state"),
            "SLUICEGATE_HOST_TOKEN": host_token,
            "SLUICEGATE_APPROVER_TOKEN": approver_token,
        }
        command = [
            str(binary),
            "--config",
            str(config),
            "serve",
            "--log=error",
            "--listen",
            "127.0.0.1:0",
        ]

        def run(*words: str) -> str:
            return subprocess.check_output([*command[:3], *words], env=environment, text=True)

        with subprocess.Popen(
            command, env=environment, stdout=subprocess.PIPE, text=True
        ) as server:
            try:
                assert server.stdout is not None
                announcement = server.stdout.readline().split()
                if not announcement:
                    raise SystemExit("error: `sluicegate serve` did not start")
                url = announcement[-1]
                with (
                    Client(url, token=host_token, timeout=PATIENCE_SECONDS) as host,
                    Client(url, token=approver_token) as approver,
                ):
                    yield Gate(host, approver, run)
            finally:
                server.terminate()
