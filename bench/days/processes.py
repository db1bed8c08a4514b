"""Ends what a day left running, such as a server that was started with `&`."""

import ctypes
import os
import signal
from contextlib import suppress
from pathlib import Path

PR_SET_CHILD_SUBREAPER = 36


def adopt_orphans() -> None:
    """Keeps all that this process starts among its descendants, where it can be found by id."""
    if ctypes.CDLL(None, use_errno=True).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0):
        raise OSError(ctypes.get_errno(), "cannot adopt orphans")


def children() -> list[int]:
    found = []
    for status in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if int((status / "stat").read_text().rpartition(")")[2].split()[1]) == os.getpid():
                found.append(int(status.name))
    return found


def end_descendants() -> None:
    # Each round's orphans are the next round's children.
    while ids := children():
        for child in ids:
            with suppress(ProcessLookupError, ChildProcessError):
                os.kill(child, signal.SIGKILL)
                os.waitpid(child, 0)
