"""A web site made of a folder's files."""

from pathlib import Path

from .loopback import NOT_FOUND, Request, Response, Server

KINDS = {".html": "text/html", ".json": "application/json"}


class Site(Server):
    """A file `NAME.token` beside a page holds the bearer token that the page wants."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self._folder = folder

    def answer(self, request: Request) -> Response:
        file = self._folder / request.path.partition("?")[0].lstrip("/")
        if ".." in file.parts or not file.is_file():
            return NOT_FOUND
        token = file.with_suffix(".token")
        if token.exists() and request.headers["Authorization"] != f"Bearer {token.read_text()}":
            return Response(b'{"error": "unauthorized"}\n', "application/json", 401)
        return Response(file.read_bytes(), KINDS.get(file.suffix, "text/plain"))
