"""A machine made by bubblewrap, on which we are root and scratch folders stand at fixed paths."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path


def with_folders(folders: Mapping[str, Path]) -> list[str]:
    """The words to put before a command. Nothing is made at the real paths."""
    places = {Path(place): folder for place, folder in folders.items()}
    words = ["bwrap"] if os.getuid() == 0 else ["bwrap", "--unshare-user", "--uid", "0"]
    words += _the_rest(Path("/"), set(places))
    for place, folder in places.items():
        folder.mkdir(mode=0o755, parents=True, exist_ok=True)
        words += ["--bind", str(folder), str(place)]
    return words


def _the_rest(folder: Path, places: set[Path]) -> Iterator[str]:
    for path in set(folder.iterdir()) - places:
        if any(path in place.parents for place in places):
            yield from ["--perms", "0755", "--dir", str(path)]
            yield from _the_rest(path, places)
        elif path.is_symlink():
            yield from ["--symlink", str(path.readlink()), str(path)]
        else:
            yield from ["--dev-bind-try", str(path), str(path)]
