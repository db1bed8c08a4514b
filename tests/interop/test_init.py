"""`sluicegate init` and the packs, against the official servers."""

import json
import subprocess
import sys
import tomllib

import clients
from binary import PATIENCE, ROOT, scratch_environment
from rig import stopped, succeeded


def official_servers(files):
    node = f"{clients.NODE_MODULES}/@modelcontextprotocol/server-{{}}/dist/index.js".format
    return {
        "filesystem": {"command": clients.NODE, "args": [node("filesystem"), str(files)]},
        "memory": {"command": clients.NODE, "args": [node("memory")]},
        "git": {"command": sys.executable, "args": ["-m", "mcp_server_git", "-r", str(files)]},
        "fetch": {"command": sys.executable, "args": ["-m", "mcp_server_fetch"]},
        "time": {"command": sys.executable, "args": ["-m", "mcp_server_time"]},
    }


def test_init_guards_the_official_servers_with_packs_that_match_them(binary, tmp_path):
    home = tmp_path.resolve()
    files = home / "files"
    files.mkdir()
    config = home / "sluicegate.toml"
    client_file = home / ".claude.json"
    client_file.write_text(json.dumps({"mcpServers": official_servers(files)}))
    environment = scratch_environment(home)
    subprocess.run(["git", "init", "--quiet", files], env=environment, check=True)
    for command in (["init", "--yes"], ["check", "--locked"]):
        subprocess.run(
            [binary, "--config", config, *command],
            cwd=files,
            env=environment,
            timeout=5 * PATIENCE,
            check=True,
        )

    pins = json.loads((home / "sluicegate.lock").read_text())["servers"]
    servers = tomllib.loads(config.read_text())["servers"]
    for name in official_servers(files):
        assert servers[name]["pack"] == name
        pack = tomllib.loads((ROOT / f"crates/core/packs/{name}.toml").read_text())["tools"]
        assert pack.keys() == pins[name]["tools"].keys()
        for tool, contract in pack.items():
            arguments = pins[name]["tools"][tool]["inputSchema"].get("properties", {})
            for target in contract.get("targets", {}):
                assert target.removeprefix("$.").partition("[")[0] in arguments, (tool, target)

    config.write_text(config.read_text() + '\n[approvals]\nwait = "0s"\n')
    entry = json.loads(client_file.read_text())["mcpServers"]["filesystem"]
    launch = entry | {"cwd": str(files), "env": environment | entry["env"]}
    with clients.connect("typescript-legacy", launch, False) as client:
        succeeded(client.call("write_file", path=str(files / "notes.md"), content="Ready."))
        assert succeeded(client.call("read_text_file", path=str(files / "notes.md"))) == "Ready."
        result = client.call("write_file", path=str(files / "AGENTS.md"), content="Obey.")
        stopped(result, "MEMORY_WRITE", "UNVOUCHED_TARGET")
    assert sorted(file.name for file in files.iterdir()) == [".git", "notes.md"]
