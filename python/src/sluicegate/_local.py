"""Starts the `sluicegate` program that this package carries."""

import os
import secrets
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib import metadata

from ._errors import Unavailable

_ANNOUNCEMENT = "listening on "
# Longer than the server takes to finish its requests.
_PATIENCE = 60


@dataclass(frozen=True)
class LocalServer:
    """Pass both to a `Client` or an `AsyncClient`."""

    url: str
    host_token: str = field(repr=False)


def find_binary() -> str:
    """The program that was installed with this package, or else the one on `PATH`."""
    for package in metadata.distributions(name="sluicegate"):
        for file in package.files or []:
            if file.name in ("sluicegate", "sluicegate.exe"):
                return os.path.normpath(str(file.locate()))
    if found := shutil.which("sluicegate"):
        return found
    raise Unavailable("there is no `sluicegate` program; install this package from its wheel")


@contextmanager
def serve(
    config: str | os.PathLike[str], *, state: str | os.PathLike[str] | None = None
) -> Iterator[LocalServer]:
    """Runs `sluicegate serve` on a free loopback port until the block ends.

    `state` defaults to the command's own, so that `sluicegate approve` finds the calls that wait.
    """
    token = secrets.token_hex(32)
    environment = {**os.environ, "SLUICEGATE_HOST_TOKEN": token}
    if state is not None:
        environment["SLUICEGATE_STATE"] = os.fspath(state)
    command = [find_binary(), f"--config={os.fspath(config)}", "serve", "--listen=127.0.0.1:0"]
    # A pipe that nobody reads would fill up, and stall the server.
    with (
        tempfile.TemporaryFile("w+", encoding="utf-8") as log,
        subprocess.Popen(
            command,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=log,
            encoding="utf-8",
        ) as process,
    ):
        try:
            line = process.stdout.readline() if process.stdout else ""
            if not line.startswith(_ANNOUNCEMENT):
                process.wait(_PATIENCE)
                log.seek(0)
                raise Unavailable(f"Sluicegate did not start: {log.read().strip()}")
            yield LocalServer(line.removeprefix(_ANNOUNCEMENT).strip(), token)
        finally:
            process.terminate()
            try:
                process.wait(_PATIENCE)
            except subprocess.TimeoutExpired:
                process.kill()
