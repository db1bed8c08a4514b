"""Each pack, against the tools that its real server lists at the pinned version."""

import json
import tomllib
from fnmatch import fnmatchcase
from pathlib import Path

import pytest

from binary import ROOT
from servers.catalog import OFFLINE, SERVERS, TOOLS, Server
from servers.home import scratch_home

# Further servers that a pack is written for.
OTHERS = [
    Server(
        "slack",
        f"{TOOLS}/servers/node_modules/slack-mcp-server-linux-amd64/bin/"
        "slack-mcp-server-linux-amd64 --no-cache",
        {"SLACK_MCP_XOXP_TOKEN": "demo"}
        | {f"SLACK_MCP_{it}_TOOL": "true" for it in ["ADD_MESSAGE", "REACTION", "ATTACHMENT"]},
    )
]
# Tools that the catalog's command lines do not switch on.
BEHIND_A_FLAG = {"supabase": {"search_docs"}}


@pytest.mark.parametrize("pack", [server.pack for server in SERVERS.values()])
def test_a_pack_accounts_for_each_tool_and_argument_of_its_server(binary, pack):
    contracts = tomllib.loads((ROOT / f"crates/core/packs/{pack}.toml").read_text())["tools"]
    listed = set()
    for server in [it for it in [*SERVERS.values(), *OTHERS] if it.pack == pack]:
        with scratch_home(Path(binary), OFFLINE) as home:
            home.install("service", server)
            is_local = pack in ["playwright", "chrome-devtools", "desktop-commander"]
            assert ("To confine it" in home.init()) == is_local
            assert pack in home.packs()
            warnings = [it for it in home.cli("check").splitlines() if it.startswith("warning")]
            # The token `demo`, with which one server starts offline, is too short to be masked.
            assert [it for it in warnings if "SLACK_MCP_XOXP_TOKEN" not in it] == []
            pins = json.loads(home.config.with_suffix(".lock").read_text())
        listed |= pins["servers"]["service"]["tools"].keys()

    fits = [(tool, name) for tool in listed for name in contracts if fnmatchcase(tool, name)]
    assert listed - {tool for tool, _ in fits} == set()
    assert contracts.keys() - {name for _, name in fits} == BEHIND_A_FLAG.get(pack, set())
