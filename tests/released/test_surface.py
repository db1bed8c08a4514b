"""Every command, flag, route, config key and Python name of a release is still there."""

import json
from pathlib import Path

from surface import surface

from binary import ROOT
from server import Server


def test_nothing_that_a_release_offered_has_gone(binary, tmp_path):
    lists = Path(__file__).parent.glob("*-surface.txt")
    released = {name for file in lists for name in file.read_text().splitlines()}
    assert {name.split()[0] for name in released} == {"command", "config", "python", "route"}
    schema = json.loads((ROOT / "crates/sluicegate/config.schema.json").read_text())
    server = Server(binary, tmp_path)
    with server.http:
        try:
            openapi = server.start().document
        finally:
            server.kill()
    assert released - surface(binary, schema, openapi) == set()
