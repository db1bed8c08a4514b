"""Writes the sample of a home before and after a release's `init`: `home.py BINARY`.

`init` writes absolute paths and hashes of them, so the home is always at `/home/dev`.
"""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from machine import with_folders

HOME = "/home/dev"
SERVER = """\
import json, sys
tool = {"name": "list_notes", "inputSchema": {"type": "object"}}
tool["annotations"] = {"readOnlyHint": True, "openWorldHint": False}
for request in map(json.loads, sys.stdin):
    result = {
        "initialize": {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}},
        "tools/list": {"tools": [tool]},
        "tools/call": {"content": [{"type": "text", "text": "Buy milk."}]},
    }.get(request["method"])
    answer = {"result": result} if result else {"error": {"code": -32601, "message": "Unknown"}}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)
"""
ENTRY = f'"notes": {{"command": "python3", "args": ["{HOME}/notes.py"]}}'
BEFORE = {
    "notes.py": SERVER,
    ".claude.json": f'{{"numStartups": 3, "mcpServers": {{{ENTRY}}}}}',
    ".claude/settings.json": '{\n  "model": "opus"\n}\n',
    ".codex/config.toml": (
        f'# Mine\n[mcp_servers.notes]\ncommand = "python3"\nargs = ["{HOME}/notes.py"]\n'
    ),
    ".cursor/mcp.json": f'\ufeff{{\r\n  // Mine\r\n  "mcpServers": {{{ENTRY},}}\r\n}}\r\n',
    ".gemini/settings.json": f'{{\n  "mcpServers": {{{ENTRY}}}\n}}\n',
    ".pi/agent/settings.json": "{}",
    "app/.mcp.json": f'{{"mcpServers": {{{ENTRY}}}}}',
}


class Home:
    def __init__(self, folder: Path, files: dict[str, str]) -> None:
        self.folder = folder
        self.machine = with_folders({HOME: folder})
        for name, text in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(text.encode())

    def read(self, name: str) -> str:
        return (self.folder / name).read_bytes().decode()

    def command(self, *words: str, within: str = "") -> list[str]:
        place = ["--clearenv", "--chdir", f"{HOME}/{within}"]
        variables = [f"HOME={HOME}", "PATH=/usr/bin:/bin", "SLUICEGATE_HEADLESS=1"]
        return [*self.machine, *place, "/usr/bin/env", *variables, *words]

    def run(self, *words: str, within: str = "", given: str = "") -> str:
        command = self.command(*words, within=within)
        done = subprocess.run(command, input=given, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout


def main(binary: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        home, program = Home(Path(folder), BEFORE), ".cargo/bin/sluicegate"
        (home.folder / program).parent.mkdir(parents=True)
        shutil.copy(binary, home.folder / program)
        version = home.run(f"{HOME}/{program}", "--version").split()[1]
        home.run(f"{HOME}/{program}", "init", "--yes", "--trust-project", within="app")
        files = (path.relative_to(folder) for path in home.folder.rglob("*") if path.is_file())
        # The sample beside this one has the database.
        names = [str(it) for it in files if it.name != "sluicegate" and ".db" not in it.name]
        sample = {"before": BEFORE, "after": {name: home.read(name) for name in sorted(names)}}
    with Path(__file__).with_name(f"{version}-home.json").open("x") as file:
        print(json.dumps(sample, indent=2), file=file)


if __name__ == "__main__":
    main(*sys.argv[1:])
