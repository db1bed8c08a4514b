"""The support desk as a team runs it: two replicas on PostgreSQL, HAProxy, an OpenID provider."""

import base64
import hashlib
import http.client
import json
import os
import shutil
import signal
import socket
import ssl
import subprocess
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path
from sqlite3 import connect

from binary import PATIENCE, ROOT, eventually
from stage import QUIET, Stage

TOOLS = ROOT / "target/tools"
NOBODY = 65534
HOST = "gate.example"
REPLICAS = ["one", "two"]
SECRET = "canary-client-secret"
PEOPLE = {
    "lead": {"org": "acme", "groups": ["approvers"]},
    "chief": {"org": "globex", "groups": ["approvers"]},
    "clerk": {"org": "acme", "groups": ["staff"]},
    "stray": {"groups": ["approvers"]},
}
OIDC = """
[oidc]
issuer = "{issuer}"
audience = "{url}/mcp"
claims = {{ tenant = "org", roles = "groups" }}
approvers = {{ client_id = "console", client_secret = "{secret}", role = "approvers" }}
"""
# The replicas take turns, unless a request's cookie `replica` names one.
PROXY = """
defaults
    mode http
    timeout connect {patience}s
    timeout client {patience}s
    timeout server {patience}s
    option forwardfor

listen gate
    bind fd@{gate} ssl crt proxy.pem
    http-request set-header X-Forwarded-Proto https
    http-response set-header X-Replica %s
    balance roundrobin
    cookie replica
    option redispatch 1
    server one {one} cookie one
    server two {two} cookie two

listen issuer
    bind fd@{issuer} ssl crt proxy.pem
    http-request set-header X-Forwarded-Proto https
    server provider 127.0.0.1:{provider}
"""


@contextmanager
def postgres():
    """The URL of a server in a scratch folder. PostgreSQL refuses to run as root."""
    programs = (TOOLS / "postgres/bin").resolve()
    with tempfile.TemporaryDirectory() as folder:
        how = {"cwd": folder, "env": {"PGDATA": f"{folder}/data"}}
        if os.geteuid() == 0:
            os.chown(folder, NOBODY, NOBODY)
            how |= {"user": NOBODY, "group": NOBODY}
        options = ["--no-sync", "--encoding=UTF8", "--locale=C", "--auth=trust", "--username=gate"]
        subprocess.run([programs / "initdb", *options], check=True, **how)
        command = [programs / "postgres", "--listen_addresses=", "--fsync=off", "-k", folder]
        ready = [programs / "pg_isready", "--quiet", "--username=gate", "--dbname=postgres", "-h"]
        with subprocess.Popen(command, **how) as server:
            try:
                eventually(lambda: subprocess.run([*ready, folder], **how).returncode == 0)
                yield f"postgres://gate@/postgres?host={folder}"
            finally:
                # Killed outright, it would leave its shared memory behind.
                server.send_signal(signal.SIGQUIT)


class Deployment(Stage):
    def __init__(self, binary, folder, database):
        (folder / "state").mkdir(mode=0o700)
        (folder / "state/database.url").touch(mode=0o600)
        (folder / "state/database.url").write_text(database)
        super().__init__(binary, folder)
        self.environment |= {
            "SLUICEGATE_DATABASE_URL": database,
            "SLUICEGATE_HOST_TOKEN": "canary-host-token-of-both-replicas",
            "SLUICEGATE_APPROVER_TOKEN": "canary-approver-token-of-both-replicas",
            "SLUICEGATE_SIGNING_KEY_FILE": str(folder / "signing.pem"),
            "SSL_CERT_FILE": str(folder / "certificate.pem"),
        }

    def launch(self):
        self.make_keys()
        # The proxy inherits these sockets, so that the public addresses are known before it starts.
        with (
            socket.create_server(("127.0.0.1", 0)) as gate,
            socket.create_server(("127.0.0.1", 0)) as issuer,
        ):
            self.port = gate.getsockname()[1]
            self.url = f"https://{HOST}:{self.port}"
            self.issuer = f"https://localhost:{issuer.getsockname()[1]}"
            settings = OIDC.format(issuer=self.issuer, url=self.url, secret=SECRET)
            self.edit(lambda text: text + settings)
            self.replicas = {name: self.start_replica(name) for name in REPLICAS}
            provider = self.start_provider()
            behind = {name: self.address(it) for name, it in self.replicas.items()}
            sockets = {"gate": gate.fileno(), "issuer": issuer.fileno()}
            config = PROXY.format(patience=PATIENCE, provider=provider, **behind, **sockets)
            (self.folder / "proxy.cfg").write_text(config)
            program = shutil.which("haproxy") or shutil.which("haproxy", path="/usr/sbin")
            assert program, "install HAProxy"
            self.spawn([program, "-db", "-f", "proxy.cfg"], pass_fds=list(sockets.values()))

    def make_keys(self):
        self.openssl("genpkey -algorithm ed25519 -out signing.pem")
        key = self.openssl("genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-256")
        (self.folder / "proxy.pem.key").write_bytes(key)
        names = f"subjectAltName=DNS:{HOST},DNS:localhost"
        certificate = self.openssl(f"req -x509 -key proxy.pem.key -subj /CN={HOST} -addext {names}")
        (self.folder / "certificate.pem").write_bytes(certificate)
        (self.folder / "proxy.pem").write_bytes(certificate + key)

    def openssl(self, arguments):
        return subprocess.check_output(["openssl", *arguments.split()], cwd=self.folder)

    def spawn(self, command, env=None, **options):
        """Its complaints go to the test's output."""
        process = subprocess.Popen(
            command, cwd=self.folder, env=env or {}, stdout=subprocess.PIPE, text=True, **options
        )
        self.processes.append(process)
        return process

    def start_replica(self, name):
        own = {"SLUICEGATE_STATE": str(self.folder / f"state-{name}")}
        serve = ["serve", "--listen", "127.0.0.1:0", "--public-url", self.url]
        return self.spawn([*self.command, *serve], self.environment | own)

    def address(self, replica):
        return replica.stdout.readline().strip().split("http://")[1]

    def start_provider(self):
        client = {"client_id": "console", "client_secret": SECRET}
        client["redirect_uris"] = [f"{self.url}/"]
        settings = json.dumps({"issuer": self.issuer, "client": client, "people": PEOPLE})
        command = [TOOLS / "node22/bin/node", Path(__file__).with_name("provider.cjs"), settings]
        provider = self.spawn(command, {"NODE_PATH": str(TOOLS / "provider/node_modules")})
        return int(provider.stdout.readline())

    def browser(self, like):
        """A Chromium that trusts the proxy's key, and finds no host but the proxy."""
        key = hashlib.sha256(self.openssl("pkey -in proxy.pem.key -pubout -outform DER")).digest()
        options = [
            f"--ignore-certificate-errors-spki-list={base64.b64encode(key).decode()}",
            f"--host-resolver-rules=MAP {HOST} 127.0.0.1,MAP localhost 127.0.0.1,MAP * ~NOTFOUND",
            "--no-proxy-server",
        ]
        program = shutil.which(os.environ.get("CHROMIUM", "chromium"))
        return like.browser_type.launch(executable_path=program, args=QUIET + options)

    def through(self, replica, path, body=None, token="", **headers):
        """The status, headers and body of a request that the proxy gives to `replica`."""
        trust = ssl.create_default_context(cafile=self.folder / "certificate.pem")
        headers |= {
            "Host": f"{HOST}:{self.port}",
            "Cookie": f"replica={replica}",
            "Authorization": f"Bearer {token}",
            "Content-Type": "application/json",
            "Accept": "application/json, text/event-stream",
        }
        proxy = http.client.HTTPSConnection("localhost", self.port, timeout=PATIENCE, context=trust)
        with closing(proxy):
            method, data = ("GET", None) if body is None else ("POST", json.dumps(body))
            proxy.request(method, path, data, headers)
            response = proxy.getresponse()
            assert response.headers["X-Replica"] == replica
            return response.status, response.headers, response.read().decode()

    def refunds_received(self):
        """The order of each refund that reached the desk, even if the desk then refused it."""
        with closing(connect(self.folder / "desk.db")) as desk:
            rows = desk.execute("SELECT request FROM received").fetchall()
        calls = [json.loads(request)["params"] for (request,) in rows]
        return [it["arguments"]["order_id"] for it in calls if it["name"] == "refund_order"]


class Agent:
    """A tenant's client of `/mcp`, whose one session goes on at either replica."""

    def __init__(self, site, tenant):
        self.site = site
        self.token = site.cli("token", "staff", "--tenant", tenant)
        self.headers = {}
        hello = {"capabilities": {}, "clientInfo": {"name": "support-bot", "version": "1"}}
        headers, _ = self.send("one", "initialize", protocolVersion="2025-11-25", **hello)
        self.headers = {"Mcp-Session-Id": headers["Mcp-Session-Id"]}

    def send(self, replica, method, **params):
        request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        status, headers, text = self.site.through(
            replica, "/mcp", request, self.token, **self.headers
        )
        assert status == 200, text
        return headers, json.loads(text)["result"]

    def call(self, replica, name, **arguments):
        return self.send(replica, "tools/call", name=name, arguments=arguments)[1]
