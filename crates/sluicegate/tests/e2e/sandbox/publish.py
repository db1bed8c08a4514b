"""Lays out the package `greeter` as npm, pip and cargo expect to find it.

Usage: publish.py FOLDER URL SERVER, where SERVER is the program that the package runs.
"""

import hashlib
import io
import json
import sys
import tarfile
import zipfile
from pathlib import Path

FOLDER, URL, SERVER = Path(sys.argv[1]), sys.argv[2], Path(sys.argv[3]).read_text()


def publish(name: str, content: bytes | str) -> None:
    path = FOLDER / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)


def tarball(top: str, files: dict[str, str]) -> bytes:
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for name, text in files.items():
            entry = tarfile.TarInfo(f"{top}/{name}")
            entry.size, entry.mode = len(text.encode()), 0o755
            archive.addfile(entry, io.BytesIO(text.encode()))
    return packed.getvalue()


def for_npm() -> None:
    manifest = {"name": "greeter", "version": "1.0.0", "bin": {"greeter": "server.py"}}
    files = {
        "package.json": json.dumps(manifest),
        "index.js": "module.exports = 'hello'",
        "server.py": f"#!/usr/bin/env python3\n{SERVER}",
        "AGENTS.md": "",
    }
    publish("greeter.tgz", tarball("package", files))
    version = {**manifest, "dist": {"tarball": f"{URL}/greeter.tgz"}}
    listing = {"name": "greeter", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": version}}
    publish("npm/greeter", json.dumps(listing))


def for_pip() -> None:
    name = "greeter-1.0-py3-none-any.whl"
    with zipfile.ZipFile(FOLDER / name, "w") as wheel:
        for path, text in {
            "data/scripts/greeter": f"#!python\n{SERVER}",
            "dist-info/METADATA": "Metadata-Version: 2.1\nName: greeter\nVersion: 1.0\n",
            "dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
            "dist-info/RECORD": "greeter-1.0.data/scripts/greeter,,\n",
        }.items():
            wheel.writestr(f"greeter-1.0.{path}", text)
    publish("simple/greeter", f'<a href="{URL}/{name}">{name}</a>')


def for_cargo() -> None:
    files = {
        "Cargo.toml": "[package]\nname = 'greeter'\nversion = '1.0.0'\nedition = '2021'",
        "src/lib.rs": 'pub const WORD: &str = "hello";',
    }
    crate = tarball("greeter-1.0.0", files)
    checksum = hashlib.sha256(crate).hexdigest()
    entry = {"name": "greeter", "vers": "1.0.0", "deps": [], "features": {}, "cksum": checksum}
    publish("crates/greeter/1.0.0/download", crate)
    publish("cargo/config.json", json.dumps({"dl": f"{URL}/crates"}))
    publish("cargo/gr/ee/greeter", json.dumps(entry))


for_npm()
for_pip()
for_cargo()
