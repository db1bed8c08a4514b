"""What each call changed: files, and each repository's refs, index and settings."""

import hashlib
import os
import re
from collections.abc import Iterator
from pathlib import Path

from .stage import Stage

# Under the home folder: what the host, the guard and package managers keep for themselves.
PRIVATE = re.compile(r"\.(claude.*|cache|npm|local|config/(sluicegate|git|anthropic))")
# These hold times.
CACHES = {"__pycache__"}
# In a git folder, the rest is either asked of git, or is a log or a cache.
GIT_FILES = {"config.worktree", "hooks", "info", "modules", "worktrees"}
GIT_STATES = {"MERGE_HEAD", "CHERRY_PICK_HEAD", "BISECT_START", "rebase-merge", "index.lock"}
# A commit made during the day has the time in its hash.
HASH = re.compile(r"\b[0-9a-f]{7,40}\b")
CONFLICT = re.compile(rb"^>{7} [0-9a-f]{7,40}\b", re.MULTILINE)
COMMIT = "commit "

State = dict[str, str]


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:12]


def stamp(path: Path) -> tuple[int, ...]:
    status = path.lstat()
    return status.st_ino, status.st_size, status.st_ctime_ns


class Watcher:
    def __init__(self, stage: Stage) -> None:
        self._stage = stage
        self._known: dict[Path, tuple[object, State]] = {}
        self._state = self._look()

    def changes(self) -> State:
        """What is new since the last look. Equal work gives equal changes, whatever came before."""
        before, self._state = self._state, self._look()
        changes = dict.fromkeys(before.keys() - self._state.keys(), "removed")
        for name, value in self._state.items():
            if (old := before.get(name, "")) != value:
                changes[name] = self._move(name, old, value) if value.startswith(COMMIT) else value
        return changes

    def _look(self) -> State:
        return dict([*self._walk(self._stage.home), *self._walk(self._stage.remotes)])

    def _name(self, path: Path) -> str:
        return str(path).removeprefix(f"{self._stage.world}/")

    def _walk(self, path: Path) -> Iterator[tuple[str, str]]:
        name = self._name(path)
        if path.name in CACHES or PRIVATE.fullmatch(name.removeprefix("home/")):
            return
        try:
            if path.is_symlink():
                yield name, f"link to {path.readlink()}"
            elif path.is_dir():
                entries = {entry.name for entry in path.iterdir()}
                if "HEAD" in entries and entries & {"objects", "commondir"}:
                    yield from self._repository(path, entries).items()
                    entries &= GIT_FILES
                for entry in entries:
                    yield from self._walk(path / entry)
            elif path.is_file():
                yield from self._file(path).items()
        except FileNotFoundError:
            # A background process removed it just now.
            return

    def _file(self, path: Path) -> State:
        now = stamp(path)
        if self._known.get(path, [None])[0] != now:
            kind = "program" if os.access(path, os.X_OK) else "file"
            content = digest(CONFLICT.sub(b"", path.read_bytes()))
            self._known[path] = now, {self._name(path): f"{kind} {content}"}
        return self._known[path][1]

    def _git(self, folder: Path, *arguments: str) -> str:
        # A repository that a call broke gives no output, which shows as a change.
        command = ["git", f"--git-dir={folder}", f"--work-tree={self._stage.world}", *arguments]
        return self._stage.attempt(*command, cwd=self._stage.world).stdout

    def _repository(self, folder: Path, entries: set[str]) -> State:
        parts = [*(folder / entry for entry in entries), *folder.glob("refs/**/*")]
        now = {part: stamp(part) for part in parts}
        if self._known.get(folder, [None])[0] != now:
            facts = self._facts(folder, entries)
            self._known[folder] = now, {f"{self._name(folder)}: {k}": v for k, v in facts}
        return self._known[folder][1]

    def _facts(self, folder: Path, entries: set[str]) -> Iterator[tuple[str, str]]:
        head = (folder / "HEAD").read_text().strip()
        yield "HEAD", head if head.startswith("ref:") else COMMIT + head
        for state in entries & GIT_STATES:
            yield state, "present"
        if "index" in entries:
            for line in self._git(folder, "ls-files", "--stage").splitlines():
                entry, _, path = line.partition("\t")
                yield f"index {path} {entry[-1]}", entry[:19]
        # A linked worktree shares the rest.
        if "objects" in entries:
            refs = self._git(folder, "for-each-ref", "--format=%(refname) %(objectname)")
            for ref, target in map(str.split, refs.splitlines()):
                yield ref, COMMIT + target
            for line in self._git(folder, "config", f"--file={folder}/config", "-l").splitlines():
                yield f"config {line}", "set"

    def _move(self, name: str, old: str, new: str) -> str:
        """A ref's move, as the commits that it gained and the files that it changed."""
        folder, new = self._stage.world / name.partition(": ")[0], new.removeprefix(COMMIT)
        if old.startswith(COMMIT):
            old = old.removeprefix(COMMIT)
            commits, trees = [f"{old}..{new}"], [old, new]
        else:
            commits, trees = ["-1", new], ["--root", "-m", "--no-commit-id", f"{new}^{{commit}}"]
        log = self._git(folder, "log", "--topo-order", "--format=%s <%ae %ce> %b", *commits)
        files = self._git(folder, "diff-tree", "-r", *trees)
        return f"{' '.join(HASH.sub('HASH', log).split())} files {digest(files.encode())}"
