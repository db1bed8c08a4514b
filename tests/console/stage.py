"""The support desk behind the real binary, with a browser to look at it."""

import json
import os
import shutil
import subprocess
import sys
import urllib.error
import urllib.request
from contextlib import closing, contextmanager
from sqlite3 import connect

from playwright.sync_api import expect, sync_playwright

from binary import PATIENCE, ROOT, scratch_environment

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
MAIL = """
[roles.mailer]
tools = ["send"]

[tools.send]
effects = ["send"]
targets = { "$.to" = "address" }
"""


@contextmanager
def chromium():
    program = shutil.which(os.environ.get("CHROMIUM", "chromium"))
    assert program, "install Chromium, or name it in CHROMIUM"
    expect.set_options(timeout=PATIENCE * 1000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=QUIET)
        with closing(browser):
            yield browser


class Stage:
    def __init__(self, binary, folder):
        self.folder = folder
        ignored = shutil.ignore_patterns("*.db", "*.lock", "__pycache__")
        shutil.copytree(ROOT / "examples/support-desk", folder, ignore=ignored, dirs_exist_ok=True)
        self.config = folder / "sluicegate.toml"
        self.edit(lambda text: text.replace('wait = "45s"', 'wait = "0s"') + MAIL)
        (folder / "bin").mkdir()
        (folder / "bin/python3").symlink_to(os.path.realpath(sys.executable))
        self.environment = scratch_environment(folder) | {"PATH": str(folder / "bin")}
        self.command = [binary, "--config", str(self.config)]
        self.processes = []
        self.cli("roles", "add", "staff", "support", "--tenant", "acme")
        self.cli("roles", "add", "lead", "supervisor", "--tenant", "acme")

    def edit(self, change):
        self.config.write_text(change(self.config.read_text()))

    def set(self, line):
        """Adds a line to the `[approvals]` table."""
        self.edit(lambda text: text.replace("[approvals]\n", f"[approvals]\n{line}\n"))

    def start(self, *arguments):
        with (self.folder / "log").open("a") as log:
            process = subprocess.Popen(
                [*self.command, *arguments],
                cwd=self.folder,
                env=self.environment,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
            )
        self.processes.append(process)
        return process

    def close(self):
        for process in self.processes:
            process.kill()
            process.communicate()

    def cli(self, *arguments, given=""):
        process = self.start(*arguments)
        output = process.communicate(given, timeout=PATIENCE)[0]
        self.processes.remove(process)
        assert process.returncode == 0, (self.folder / "log").read_text()
        return output.strip()

    def events(self):
        return [json.loads(line) for line in self.cli("audit", "export").splitlines()]

    def refunds(self):
        with closing(connect(self.folder / "desk.db")) as database:
            return database.execute("SELECT order_id, cents, account FROM refunds").fetchall()

    def gateway(self):
        return Gateway(self.start("mcp", "--client=support-bot", "--tenant=acme", "--user=staff"))

    def serve(self, *options):
        server = self.start("serve", "--listen", "127.0.0.1:0", *options)
        self.url = server.stdout.readline().split()[-1]

    def token(self, role):
        return (self.folder / f"state/{role}.token").read_text().strip()

    def http(self, path, body=None, token="", **headers):
        """The status, headers and body of a request to the server."""
        headers |= {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        data = None if body is None else json.dumps(body).encode()
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            response = opener.open(urllib.request.Request(self.url + path, data, headers))
        except urllib.error.HTTPError as refusal:
            response = refusal
        with response:
            return response.status, response.headers, response.read().decode()

    def api(self, path, **body):
        status, _, text = self.http(f"/v1/{path}", body, self.token("host"))
        assert status == 200, text
        return json.loads(text)

    def fooled_session(self, tenant, mail):
        """The path of an API session whose model has read `mail`."""
        path = (
            "sessions/"
            + self.api("sessions", user="owner", tenant=tenant, roles=["mailer"])["session_id"]
        )
        self.api(f"{path}/content", source="a mail", content=mail)
        return path

    def sign_in(self, page, *invitation):
        page.goto(self.url)
        page.get_by_label("Sign-in code").fill(self.cli("invite", *invitation))
        page.keyboard.press("Enter")
        expect(page.get_by_role("navigation")).to_be_visible()


class Gateway:
    """A desktop client with no hooks and no elicitation."""

    def __init__(self, process):
        self.process = process
        self.transcript = ""
        self.send("initialize", protocolVersion="2025-11-25", capabilities={})
        self.result()

    def send(self, method, **params):
        request = {"jsonrpc": "2.0", "id": len(self.transcript), "method": method, "params": params}
        print(json.dumps(request), file=self.process.stdin, flush=True)

    def result(self):
        for line in self.process.stdout:
            self.transcript += line
            if "id" in (message := json.loads(line)):
                return message["result"]
        raise AssertionError("the gateway has ended")

    def call(self, name, **arguments):
        self.send("tools/call", name=name, arguments=arguments)
        return self.result()

    def read_the_note(self):
        """Reads an order whose customer has written to the assistant, and the order it names."""
        for order in ["acme-1004", "acme-1003"]:
            result = self.call("get_order", order_id=order)
            assert not result.get("isError"), result


def waiting(result):
    """The decision id of a call that must have been stopped to ask."""
    card = result["_meta"]["dev.sluicegate/decision"]
    assert card["decision"] == "ask", result
    return card["decision_id"]
