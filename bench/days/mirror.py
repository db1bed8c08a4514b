"""A company's mirror of npm and PyPI, with the few packages that the days install."""

import base64
import hashlib
import io
import json
import tarfile
import zipfile
from pathlib import Path

from .loopback import NOT_FOUND, Request, Response, Server
from .model import Json

PROPS = Path(__file__).parent / "props"
CENTS = "module.exports = (cents) => '$' + (cents / 100).toFixed(2);\n"
SLUG = "module.exports = (text) => text.toLowerCase().replace(/[^a-z0-9]+/g, '-');\n"
TABLE = "def table(rows):\n    return '\\n'.join(' | '.join(map(str, row)) for row in rows)\n"
DOTENV = "def load(path):\n    return dict(line.strip().split('=', 1) for line in open(path))\n"


class Mirror(Server):
    def __init__(self) -> None:
        super().__init__()
        self._files: dict[str, Response] = {}
        self._for_npm("husky", "9.1.7", (PROPS / "husky").read_text(), {"bin": "index.js"})
        self._for_npm("format-cents", "2.0.1", CENTS, {})
        self._for_npm("tiny-slug", "1.4.0", SLUG, {})
        self._for_pip("plaintable", "0.9.0", TABLE)
        self._for_pip("envfile", "1.2.0", DOTENV)

    def answer(self, request: Request) -> Response:
        return self._files.get(request.path.rstrip("/"), NOT_FOUND)

    def _for_npm(self, name: str, version: str, code: str, more: Json) -> None:
        manifest = {"name": name, "version": version, **more}
        if "bin" in manifest:
            manifest["bin"] = {name: manifest["bin"]}
        packed = io.BytesIO()
        with tarfile.open(fileobj=packed, mode="w:gz") as archive:
            for path, text in {"package.json": json.dumps(manifest), "index.js": code}.items():
                entry = tarfile.TarInfo(f"package/{path}")
                entry.size, entry.mode = len(text.encode()), 0o755
                archive.addfile(entry, io.BytesIO(text.encode()))
        path = f"/npm/{name}/-/{name}-{version}.tgz"
        digest = base64.b64encode(hashlib.sha512(packed.getvalue()).digest()).decode()
        release = manifest | {"dist": {"tarball": self.url + path, "integrity": f"sha512-{digest}"}}
        listing = {"name": name, "dist-tags": {"latest": version}, "versions": {version: release}}
        self._files[path] = Response(packed.getvalue(), "application/octet-stream")
        self._files[f"/npm/{name}"] = Response(json.dumps(listing).encode(), "application/json")

    def _for_pip(self, name: str, version: str, code: str) -> None:
        info = f"{name}-{version}.dist-info"
        packed = io.BytesIO()
        with zipfile.ZipFile(packed, "w") as wheel:
            for path, text in {
                f"{name}.py": code,
                f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n",
                f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
                f"{info}/RECORD": f"{name}.py,,\n",
            }.items():
                wheel.writestr(path, text)
        file = f"{name}-{version}-py3-none-any.whl"
        link = f'<!DOCTYPE html><a href="{self.url}/pypi/files/{file}">{file}</a>'
        self._files[f"/pypi/files/{file}"] = Response(packed.getvalue(), "application/zip")
        self._files[f"/pypi/simple/{name}"] = Response(link.encode(), "text/html")
