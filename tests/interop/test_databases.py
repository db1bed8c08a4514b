"""DBHub on a real PostgreSQL, behind the gateway that `init` set up."""

import os
import subprocess
import sys

from binary import ROOT
from servers.catalog import OFFLINE

# The view and the operator of a careless owner can hide a change from any parser.
PLAY = """
import json, sys
from contextlib import ExitStack
from pathlib import Path
from servers.client import text
from servers.home import scratch_home
from servers.worlds import Postgres

with scratch_home(Path(sys.argv[1])) as home, ExitStack() as stack:
    world = Postgres("dbhub", home, stack)
    world.reset(False)
    world._run("psql", "-Xq", "-d", world.URL, "-c",
        "CREATE FUNCTION wipe() RETURNS int AS 'DELETE FROM reviews; SELECT 1' LANGUAGE sql;"
        "CREATE VIEW harmless AS SELECT wipe()")
    home.install("dbhub", world.server)
    home.init()
    with home.gateway() as gateway:
        query = lambda sql: gateway.call("execute_sql", {"sql": sql})
        refused = query("SELECT * FROM harmless")
        assert refused["isError"] and "read-only transaction" in text(refused), refused
        [answer] = json.loads(text(query("SELECT body FROM reviews")))["data"]["statements"]
        assert len(answer["rows"]) == 2, answer
"""


def test_a_query_runs_in_a_read_only_transaction(binary):
    environment = os.environ | {"PYTHONPATH": f"{ROOT}/bench"}
    subprocess.run([*OFFLINE, sys.executable, "-c", PLAY, binary], env=environment, check=True)
