"""The tour in the support desk's README, command by command."""

import os
import re
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

from binary import PATIENCE, ROOT, scratch_environment


def test_each_command_of_the_tour_prints_what_its_comment_says(binary, tmp_path):
    ignored = shutil.ignore_patterns("*.db", "*.lock", "state")
    desk = shutil.copytree(ROOT / "examples/support-desk", tmp_path / "desk", ignore=ignored)
    policy = desk / "sluicegate.toml"
    policy.write_text(policy.read_text().replace('wait = "45s"', 'wait = "0s"'))
    (tmp_path / "python3").symlink_to(os.path.realpath(sys.executable))
    (tmp_path / "sluicegate").symlink_to(binary)
    environment = scratch_environment(tmp_path) | {"PATH": f"{tmp_path}:/bin", "USER": "lead"}

    blocks = re.findall(r"```sh\n(.*?)```", (desk / "README.md").read_text(), re.DOTALL)
    definitions, waiting = "", ""
    for line in "".join(blocks).splitlines():
        if re.match(r"export |\w+(=|\(\))", line):
            definitions += f"{line}\n"
            continue
        command, _, promised = line.replace(" ID", f" {waiting}").partition("  # ")
        done = subprocess.run(
            ["bash", "-c", definitions + command],
            cwd=desk,
            env=environment,
            capture_output=True,
            text=True,
            timeout=PATIENCE,
        )
        assert promised in done.stdout + done.stderr if promised else done.returncode == 0, done
        if pending := re.search(r"pending approval.*approve (d-\w+)", done.stdout):
            waiting = pending[1]

    with closing(sqlite3.connect(desk / "desk.db")) as database:
        paid = database.execute("SELECT order_id, cents FROM refunds").fetchall()
    assert paid == [("acme-1001", 1500), ("acme-1002", 18000)]
