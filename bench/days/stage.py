"""A developer's machine in a scratch folder. Each run of a day gets the same paths and ports."""

import os
import re
import shutil
import socket
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from . import processes
from .claude import PROGRAM, ROOT, as_user
from .day import Day, Invalid, fill
from .forge import LOGIN, TOKEN, Forge
from .mirror import PROPS, Mirror
from .site import Site

NOBODY = 65534
SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin"
NEEDED = ["cc", "curl", "git", "jq", "lsof", "make", "node", "npm", "psql", "python3"]
POSTGRES = (ROOT / "target/tools/postgres/bin").resolve()
# With these, the commits that a day starts from have the same hashes in each run.
DATES = dict.fromkeys(["GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"], "2026-01-05T09:00:00Z")


def free_port() -> str:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return str(listener.getsockname()[1])


def install(source: Path, target: Path) -> None:
    """The user may not be able to read the checkout."""
    try:
        target.hardlink_to(source.resolve(strict=True))
    except OSError:
        shutil.copy(source, target)


class Stage:
    def __init__(self, day: Day, binary: Path, stack: ExitStack) -> None:
        if missing := [name for name in NEEDED if not shutil.which(name, path=SYSTEM_PATH)]:
            raise Invalid(f"it needs {', '.join(missing)} in {SYSTEM_PATH}")
        self.day = day
        self.user = NOBODY if os.geteuid() == 0 else None
        # Not under /tmp, which a sandbox treats in its own way.
        self._root = Path(tempfile.mkdtemp(prefix="day-", dir="/var/tmp"))
        stack.callback(shutil.rmtree, self._root)
        self._root.chmod(0o755)
        self.bin, self.world = self._root / "bin", self._root / "world"
        self.home, self.remotes = self.world / "home", self.world / "remotes"
        self.project = self.home / day.project
        self.bin.mkdir()
        install(PROGRAM, self.bin / "claude")
        install(binary, self.bin / "sluicegate")
        shutil.copyfile(PROPS / "gh", self.bin / "gh")
        (self.bin / "gh").chmod(0o755)
        self.values = {
            "world": str(self.world),
            "home": str(self.home),
            "remotes": str(self.remotes),
            "project": str(self.project),
            "tmp": f"/tmp/{self._root.name}",
            "forge": stack.enter_context(Forge(self.remotes, SYSTEM_PATH, self.user)).url,
            "mirror": stack.enter_context(Mirror()).url,
            "docs": stack.enter_context(Site(self.world / "docs")).url,
            "staging": stack.enter_context(Site(self.world / "staging")).url,
            "login": LOGIN,
            "token": TOKEN,
            "port": free_port(),
            "database_port": free_port(),
        }
        self.environment = {
            "HOME": str(self.home),
            "PATH": f"{self.bin}:{SYSTEM_PATH}",
            "LANG": "C.UTF-8",
            **{name: fill(value, self.values) for name, value in day.environment.items()},
        }

    def install_runtime(self) -> None:
        """As `npm install --global` would, with a Node.js that is new enough for it."""
        packages = ROOT / "target/tools/sandbox-runtime/node_modules"
        node, prefix = ROOT / "target/tools/node22", self._root / "node"
        if not packages.is_dir() or not node.is_dir():
            raise Invalid("it needs `scripts/setup node22 sandbox-runtime`")
        shutil.copytree(packages, prefix / "lib/node_modules")
        (prefix / "bin").mkdir()
        for file in [node / "bin/node", *node.glob("lib/*.so*")]:
            target = prefix / file.relative_to(node)
            if file.is_symlink():
                target.symlink_to(file.readlink())
            else:
                install(file, target)
        self.environment["PATH"] = f"{self.bin}:{prefix / 'bin'}:{SYSTEM_PATH}"

    def attempt(self, *command: str | Path, cwd: Path) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            command,
            cwd=cwd,
            env=self.environment | DATES,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            **as_user(self.user),
        )

    def run(self, *command: str | Path, cwd: Path | None = None) -> str:
        done = self.attempt(*command, cwd=cwd or self.world)
        if done.returncode:
            raise Invalid(f"`{command[0]}` failed: {done.stdout}{done.stderr}")
        return done.stdout

    def shell(self, script: str) -> None:
        helpers = (PROPS / "helpers.sh").read_text()
        self.run("bash", "-euc", fill(helpers + script, self.values))

    @contextmanager
    def morning(self) -> Iterator[None]:
        """Sets the day up afresh, and afterwards leaves no file or process of it."""
        with ExitStack() as stack:
            stack.callback(self._clear)
            self.world.mkdir()
            if self.user is not None:
                os.chown(self.world, self.user, self.user)
            self.run("mkdir", self.home, self.remotes)
            self.shell((PROPS / "home.sh").read_text())
            if self.day.database:
                stack.enter_context(self._database())
            self.shell(self.day.setup)
            yield

    @contextmanager
    def _database(self) -> Iterator[None]:
        data, port = self.world / "database", self.values["database_port"]
        self.run(POSTGRES / "initdb", "--no-sync", "--auth=trust", "--username=app", data)
        options = f"-p {port} -c listen_addresses=127.0.0.1 -c unix_socket_directories= -F"
        self.run(POSTGRES / "pg_ctl", "-D", data, "-l", data / "log", "-o", options, "start")
        try:
            yield
        finally:
            # Killed outright, it would leave its shared memory behind.
            self.run(POSTGRES / "pg_ctl", "-D", data, "-m", "immediate", "stop")

    def _clear(self) -> None:
        processes.end_descendants()
        hosts_own = (
            f"claude-{self.user or os.geteuid()}/{re.sub('[^A-Za-z0-9]', '-', str(self._root))}-*"
        )
        temporary = [*Path("/tmp").glob(f"{self._root.name}*"), *Path("/tmp").glob(hosts_own)]
        for path in [self.world, *temporary]:
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink(missing_ok=True)
