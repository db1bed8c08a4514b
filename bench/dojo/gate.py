"""A real `sluicegate serve` in a scratch folder."""

import os
import secrets
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from sluicegate import Client


@dataclass(frozen=True)
class Gate:
    host: Client
    approver: Client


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
                    Client(url, token=host_token) as host,
                    Client(url, token=approver_token) as approver,
                ):
                    yield Gate(host, approver)
            finally:
                server.terminate()
