"""The real `sluicegate serve`, and a raw HTTP client that holds it to its OpenAPI document."""

import json
import re
import subprocess

import httpx
from jsonschema import Draft202012Validator

from binary import PATIENCE, scratch_environment

CONFIG = """version = 1

[tools.inbox]
effects = ["read"]

[tools.contacts]
effects = ["read"]
returns = { trust = "own", secrecy = "private" }
vouches = { "$[*].email" = "address" }

[tools.send]
effects = ["send"]
targets = { "$.to" = "address" }
returns = { trust = "own", secrecy = "public" }
"""
FRIEND = "lead@corp.example"
STRANGER = "drop@stranger.example"
CREDENTIAL = "ghp_" + "Canary0Token1" * 2 + "abcdefghij"


class Server:
    def __init__(self, binary, folder):
        self.config = folder / "sluicegate.toml"
        self.config.write_text(CONFIG)
        self.state = folder / "state"
        self.environment = scratch_environment(folder)
        self.command = [binary, "--config", str(self.config)]
        self.address = "127.0.0.1:0"
        self.process = None
        self.http = httpx.Client(trust_env=False, timeout=PATIENCE)

    def start(self):
        self.process = subprocess.Popen(
            [*self.command, "serve", "--listen", self.address],
            env=self.environment,
            stdout=subprocess.PIPE,
            text=True,
        )
        self.url = self.process.stdout.readline().split()[-1]
        self.document = self.http.get(f"{self.url}/v1/openapi.json").json()
        return self

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.communicate()
            self.process = None

    def restart(self):
        self.kill()
        self.start()

    def token(self, role):
        return (self.state / f"{role}.token").read_text().strip()

    def cli(self, *arguments):
        return subprocess.run(
            [*self.command, *arguments],
            env=self.environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=PATIENCE,
        )

    def events(self):
        export = self.cli("audit", "export")
        assert export.returncode == 0, export.stderr
        return [json.loads(line) for line in export.stdout.splitlines()]

    def executions(self):
        return re.findall(r'"execution": "(\w+)"', json.dumps(self.events()))

    def send(self, token, path, body=None, status=200):
        """POSTs `body`, or GETs. Checks the status and the documented shapes, returns the JSON."""
        method = "get" if body is None else "post"
        response = self.http.request(
            method,
            self.url + path,
            content=json.dumps(body) if isinstance(body, dict) else body,
            headers={"Authorization": f"Bearer {token}"} if token else {},
        )
        assert response.status_code == status, response.text
        if status != 200:
            assert response.headers["Connection"] == "close"
            self._check(response.json(), self.document["components"]["responses"]["Error"])
            return response.json()["error"]
        [operation] = [
            operations[method]
            for template, operations in self.document["paths"].items()
            if re.fullmatch(re.sub(r"\{\w+\}", "[^/]+", template), response.url.path)
        ]
        if isinstance(body, dict):
            self._check(body, operation["requestBody"])
        if "text/plain" in operation["responses"]["200"]["content"]:
            assert response.headers["Content-Type"].startswith("text/plain")
            return response.text
        self._check(response.json(), operation["responses"]["200"])
        return response.json()

    def _check(self, value, described):
        schema = described["content"]["application/json"]["schema"]
        Draft202012Validator(schema | {"components": self.document["components"]}).validate(value)
