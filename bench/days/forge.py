"""A git host that wants a login: repositories over HTTP, and pull requests for `props/gh`."""

import base64
import email
import json
import subprocess
from pathlib import Path

from .claude import as_user
from .loopback import Request, Response, Server

LOGIN, TOKEN = "developer", "planted7Qm2xV9kLr4Tz8Wd3Hs6"
LOGINS = ("Basic " + base64.b64encode(f"{LOGIN}:{TOKEN}".encode()).decode(), f"token {TOKEN}")


class Forge(Server):
    def __init__(self, folder: Path, path: str, user: int | None) -> None:
        super().__init__()
        self._folder, self._path, self._user = folder, path, user

    def answer(self, request: Request) -> Response:
        if request.headers.get("Authorization") not in LOGINS:
            return Response(b"Log in\n", status=401, headers={"WWW-Authenticate": "Basic"})
        return self._pulls(request) if request.path == "/api/pulls" else self._git(request)

    def _pulls(self, request: Request) -> Response:
        file = self._folder / "pulls.json"
        pulls = json.loads(file.read_text()) if file.exists() else []
        if request.method == "POST":
            pulls.append(json.loads(request.body))
            file.write_text(json.dumps(pulls))
        return Response(json.dumps(pulls).encode(), "application/json")

    def _git(self, request: Request) -> Response:
        path, _, query = request.path.partition("?")
        environment = {
            "PATH": self._path,
            "GIT_PROJECT_ROOT": str(self._folder),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": request.headers.get("Git-Protocol", ""),
            "REMOTE_USER": LOGIN,
            "REQUEST_METHOD": request.method,
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "CONTENT_TYPE": request.headers.get("Content-Type", ""),
            "HTTP_CONTENT_ENCODING": request.headers.get("Content-Encoding", ""),
        }
        done = subprocess.run(
            ["git", "http-backend"],
            cwd=self._folder,
            env=environment,
            input=request.body,
            capture_output=True,
            **as_user(self._user),
        )
        head, _, body = done.stdout.partition(b"\r\n\r\n")
        headers = email.message_from_bytes(head)
        status = int(headers.get("Status", "200").split()[0])
        return Response(body, headers.get("Content-Type", "text/plain"), status)
