"""What every Python-driven test needs: the built binary, a scratch environment, and patience."""

import json
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PATIENCE = 60


@pytest.fixture(scope="session")
def binary():
    """The path of `sluicegate`, built from the sources as they are now."""
    # Naming a test gives the libraries the features of `cargo test`, so that its build is shared.
    command = ["cargo", "build", "--workspace", "--test=e2e"]
    build = subprocess.run(
        [*command, "--message-format=json-render-diagnostics"],
        cwd=ROOT,
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    )
    messages = map(json.loads, build.stdout.splitlines())
    return next(
        message["executable"]
        for message in messages
        if message.get("executable") and message["target"]["name"] == "sluicegate"
    )


@pytest.fixture
def tmp_path(tmp_path):
    """pytest uses a path again, and Sluicegate would take the new state there for a deleted one."""
    return Path(tempfile.mkdtemp(prefix="", dir=tmp_path))


def scratch_environment(folder):
    """An environment with nothing of the developer's in it."""
    return {
        "HOME": str(folder),
        "PATH": "/usr/bin:/bin",
        "SLUICEGATE_STATE": str(folder / "state"),
        "SLUICEGATE_HEADLESS": "1",
    }


def eventually(probe):
    """Returns the first true value of `probe()`."""
    deadline = time.monotonic() + PATIENCE
    while not (value := probe()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.05)
    return value
