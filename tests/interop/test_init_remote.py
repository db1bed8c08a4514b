"""`sluicegate init` and the clients' entries of remote servers."""

import json
import os
import pty
import subprocess
import tomllib

import pytest
from starlette.responses import JSONResponse

import clients
from remote import Shop, hosting
from rig import succeeded

CANARY = "canary-7f3a9c1e5b2d"
ENTRIES = {
    ".claude.json": {"type": "http", "url": "URL", "headers": {"Authorization": "Bearer ${SHOP}"}},
    ".cursor/mcp.json": {"url": "URL", "headers": {"Authorization": f"Bearer {CANARY}"}},
    ".gemini/settings.json": {
        "httpUrl": f"URL?key={CANARY}",
        "headers": {"Authorization": "Bearer $SHOP"},
    },
}
CODEX = """# mine
[mcp_servers.shop]
url = "URL"
bearer_token_env_var = "SHOP"
http_headers = { X-Region = "eu" }
"""


@pytest.fixture
def shop(gate, stack):
    gate.environment["SHOP"] = CANARY
    shop = Shop("legacy")
    shop.url = stack.enter_context(hosting(shop))
    return shop


def write(gate, name, text, url):
    file = gate.folder / name
    file.parent.mkdir(exist_ok=True)
    file.write_text(text.replace("URL", url))
    return file


def listing(**entries):
    return json.dumps({"mcpServers": entries})


def call_through(gate, entry):
    """Starts the entry as its client would, with only the variables that it hands on."""
    environment = {name: value for name, value in gate.environment.items() if name != "SHOP"}
    environment |= {name: gate.environment[name] for name in entry.get("env_vars", [])}
    environment |= {name: it.replace("${SHOP}", CANARY) for name, it in entry["env"].items()}
    launch = {"command": entry["command"], "args": entry["args"], "env": environment}
    with clients.connect("python-legacy", launch, sampling=False) as client:
        result = client.call("order", item="tea")
        if result.get("isError"):
            gate.cli("approve", result["_meta"]["dev.sluicegate/decision"]["decision_id"], "--yes")
            result = client.call("order", item="tea")
        succeeded(result)


@pytest.mark.parametrize("name", [*ENTRIES, ".codex/config.toml"])
def test_a_remote_entry_is_guarded_and_its_secret_stays_with_the_client(gate, shop, name):
    parse, key = (json.loads, "mcpServers") if name in ENTRIES else (tomllib.loads, "mcp_servers")
    file = write(gate, name, listing(shop=ENTRIES[name]) if name in ENTRIES else CODEX, shop.url)
    before = parse(file.read_text())
    printed = gate.cli("init", "--yes")
    assert CANARY not in printed + gate.config.read_text()

    entry = parse(file.read_text())[key]["shop"]
    assert entry.keys() <= {"command", "args", "env", "env_vars", "type"}
    assert entry.get("type", "stdio") == "stdio"
    call_through(gate, entry)
    assert shop.orders == ["tea"]
    assert shop.header("authorization") == {f"Bearer {CANARY}"}
    gate.cli("check", "--locked")

    file.write_text(file.read_text() + "\n")
    gate.cli("init", "--undo")
    assert parse(file.read_text()) == before


def test_geminis_bare_url_is_guarded_if_it_speaks_streamable_http(gate, shop):
    left = {"old": {"url": "URL", "type": "sse"}, "fallback": {"url": "URL/sse"}}
    file = write(gate, ".gemini/settings.json", listing(shop={"url": "URL"}, **left), shop.url)
    before = json.loads(file.read_text())["mcpServers"]
    gate.cli("init", "--yes", "--no-hooks")
    after = json.loads(file.read_text())["mcpServers"]
    assert all(after[name] == before[name] for name in left)
    call_through(gate, after["shop"])
    assert shop.orders == ["tea"]


def test_an_entry_that_the_gateway_could_not_serve_is_named_and_left(gate, shop):
    entries = listing(
        old={"type": "sse", "url": "URL"},
        helped={"type": "http", "url": "URL", "headersHelper": "get-headers"},
        missing={"type": "http", "url": f"URL/elsewhere?token={CANARY}"},
    )
    file = write(gate, ".claude.json", entries, shop.url)
    before, printed = file.read_text(), gate.cli("init", "--yes")
    for words in ["not Streamable HTTP", "`headersHelper`", "`missing`: the gateway cannot use"]:
        assert words in printed
    assert CANARY not in printed
    assert file.read_text() == before


def test_a_server_with_oauth_is_guarded_once_the_user_has_signed_in(gate, shop, issuer):
    def check(request, _):
        if "oauth-protected-resource" in request.url.path:
            return JSONResponse({"resource": shop.url, "authorization_servers": [issuer.url]})
        token = request.headers.get("authorization", "").removeprefix("Bearer ")
        return token not in issuer.issued and JSONResponse({}, 401)

    shop.intercept = check
    file = write(gate, ".cursor/mcp.json", listing(shop={"url": "URL"}), shop.url)
    before = file.read_text()
    assert "you must sign in" in gate.cli("init", "--yes")
    assert file.read_text() == before

    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"y\ny\nn\n")  # Sign in, guard it, and keep the version.
    options = {"env": gate.environment, "cwd": gate.folder, "stdin": terminal, "text": True}
    with subprocess.Popen([*gate.command, "init"], stdout=subprocess.PIPE, **options) as init:
        for line in init.stdout:
            if line.startswith(issuer.url):
                gate.http.get(line.strip(), follow_redirects=True).raise_for_status()
    os.close(keyboard)
    os.close(terminal)
    assert init.returncode == 0
    call_through(gate, json.loads(file.read_text())["mcpServers"]["shop"])
    assert shop.orders == ["tea"]
