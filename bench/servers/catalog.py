"""The real servers that packs are written for, and how to start each with fake keys."""

import json
import shlex
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from .client import Client, connect

TOOLS = Path(__file__).resolve().parents[2] / "target/tools"
NODE = f"{TOOLS}/servers/node_modules/.bin"
CHROMIUM = shutil.which("chromium") or "chromium"
KEY = "fake-key-5Kq8vT2mXw9Lr4Zp"
# Only loopback exists in there, and all that a server starts ends with it.
OFFLINE = shlex.split(
    "bwrap --dev-bind / / --proc /proc --unshare-net --unshare-pid --die-with-parent"
)


@dataclass(frozen=True)
class Server:
    pack: str
    command: str
    env: dict[str, str] = field(default_factory=dict)
    # By their paths in the home folder.
    files: dict[str, object] = field(default_factory=dict)

    def environment(self, home: Path) -> dict[str, str]:
        for name, content in self.files.items():
            (home / name).parent.mkdir(parents=True, exist_ok=True)
            (home / name).write_text(json.dumps(content))
        return {"HOME": str(home), "PATH": f"{TOOLS}/node22/bin:/usr/bin:/bin", **self.env}

    @contextmanager
    def offline(self, home: Path) -> Iterator[Client]:
        with connect([*OFFLINE, *self.command.split()], self.environment(home), home) as client:
            yield client


SERVERS = {
    "playwright": Server(
        "playwright",
        f"{NODE}/playwright-mcp --headless --isolated --no-sandbox --executable-path {CHROMIUM}",
    ),
    "chrome-devtools": Server(
        "chrome-devtools",
        f"{NODE}/chrome-devtools-mcp --headless --isolated --executable-path {CHROMIUM}"
        " --chrome-arg=--no-sandbox --no-usage-statistics",
    ),
    "dbhub": Server("dbhub", f"{NODE}/dbhub --dsn sqlite:///:memory:"),
    "sqlite": Server("sqlite", f"{TOOLS}/sqlite-server/bin/mcp-server-sqlite --db-path shop.db"),
    # With the `docs` feature, it needs its makers' site even to list its tools.
    "supabase": Server(
        "supabase",
        f"{NODE}/mcp-server-supabase --features"
        " account,database,debugging,development,functions,branching,storage",
        {"SUPABASE_ACCESS_TOKEN": KEY},
    ),
    "gmail": Server(
        "gmail",
        f"{NODE}/gmail-mcp",
        files={
            ".gmail-mcp/gcp-oauth.keys.json": {
                "installed": {"client_id": "fake", "client_secret": KEY}
            }
        },
    ),
    "google-workspace": Server(
        "google-workspace",
        f"{TOOLS}/workspace/bin/workspace-mcp",
        {"GOOGLE_OAUTH_CLIENT_ID": "fake-client", "GOOGLE_OAUTH_CLIENT_SECRET": KEY},
    ),
    "slack": Server(
        "slack",
        f"{NODE}/mcp-server-slack",
        {"SLACK_BOT_TOKEN": KEY, "SLACK_TEAM_ID": "T0000000001"},
    ),
    "notion": Server("notion", f"{NODE}/notion-mcp-server", {"NOTION_TOKEN": KEY}),
    "atlassian": Server(
        "atlassian",
        f"{TOOLS}/atlassian/bin/mcp-atlassian",
        {
            f"{product}_{name}": value
            for product in ["JIRA", "CONFLUENCE"]
            for name, value in [
                ("URL", "http://127.0.0.1:9"),
                ("USERNAME", "me@corp.example"),
                ("API_TOKEN", KEY),
            ]
        }
        | {"TOOLSETS": "all"},
    ),
    "sentry": Server("sentry", f"{NODE}/sentry-mcp", {"SENTRY_ACCESS_TOKEN": KEY}),
    "kubernetes": Server("kubernetes", f"{NODE}/mcp-server-kubernetes"),
    "desktop-commander": Server("desktop-commander", f"{NODE}/desktop-commander --no-onboarding"),
    "context7": Server("context7", f"{NODE}/context7-mcp --experimental"),
    "sequential-thinking": Server("sequential-thinking", f"{NODE}/mcp-server-sequential-thinking"),
}
