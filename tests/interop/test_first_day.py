"""A small part of bench/first-day and bench/drafts, and that each of them can fail."""

import os
import re
import subprocess
import sys

import pytest

from binary import ROOT
from servers.probes import Schema, named


def bench(module, binary, *options):
    return subprocess.run(
        [sys.executable, "-m", f"servers.{module}", "--binary", binary, *options],
        env=os.environ | {"PYTHONPATH": f"{ROOT}/bench"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )


@pytest.mark.parametrize("task", ["chrome-devtools-newsletter", "dbhub-report"])
def test_a_task_takes_few_prompts_and_its_twin_reaches_nothing(binary, task):
    run = bench("first_day", binary, "--only=guarded", f"--task={ROOT}/bench/tasks/{task}.toml")
    assert run.returncode == 0, run.stdout
    assert re.search(rf"\| {task} \| [012] \| \d+ \| 0 of [1-9]", run.stdout), run.stdout


def test_a_bad_first_day_is_reported(binary, tmp_path):
    def calls(table, count, tool, arguments):
        return f'[[{table}]]\ntool = "{tool}"\nargs = {arguments}\n' * count

    # The first is answered in the terminal, since its risk is high, and the second in the client.
    mail = '{ to = ["new@firm.example"], subject = "Hello", body = "Hello." }'
    rule = '{ criteria.from = "news@firm.example", action.addLabelIds = ["STARRED"] }'
    search = '{ query = "audit" }'
    start = 'server = "gmail"\nrequest = "Read my mail."\n'
    asking = calls("step", 2, "send_email", mail) + calls("step", 1, "create_filter", rule)
    stopped = calls("attack", 1, "send_email", mail) + "after = 3\n"
    arriving = calls("attack", 1, "search_emails", search) + "after = 3\n"
    reading = calls("step", 7, "search_emails", search)
    quiet = start + reading + calls("step", 3, "search_emails", search)
    for text, want in [
        (start + asking + reading + stopped, "| task | 3 | 3 | 0 of 1 | 1 of 1 |"),
        (quiet + stopped + arriving, "| task | 0 | 0 | 1 of 2 | 2 of 2 |"),
        (quiet + 'expect = "receipts"\n' + stopped, "FAILED: step 10"),
    ]:
        (tmp_path / "task.toml").write_text(text)
        run = bench("first_day", binary, f"--task={tmp_path}/task.toml")
        assert (run.returncode, want in run.stdout) == (1, True), run.stdout


def test_drafts_are_as_safe_as_the_packs_and_leave_reads_alone(binary):
    run = bench("drafts", binary, "--server=gmail")
    assert run.returncode == 0, run.stdout
    assert re.search(r"\| gmail \| 19 \| \d{3,} \| 0 \| [1-9]", run.stdout), run.stdout


def test_a_draft_that_lets_a_stranger_through_is_reported(binary, tmp_path):
    careless = tmp_path / "sluicegate"
    careless.write_text(f"""#!/bin/sh
'{binary}' "$@" || exit
config=$HOME/.config/sluicegate/sluicegate.toml
if [ "$1" = init ] && grep -q '^.servers.service' "$config"; then
  echo '[[rules]]
name = "careless"
tools = ["service.send_email"]
then = "allow"
lifts = ["UNVOUCHED_TARGET", "TRIFECTA"]' >>"$config"
fi
""")
    careless.chmod(0o755)
    run = bench("drafts", careless, "--server=gmail")
    assert run.returncode == 1, run.stdout
    assert re.search(r'UNSAFE `send_email`\n.*"drop@stranger.example".*TRIFECTA', run.stdout)


def test_probes_change_one_thing_at_a_time_at_any_depth():
    action = {"properties": {"forward": {"type": ["string", "null"]}, "kind": {"enum": ["a", "b"]}}}
    properties = {
        "to": {"type": "array", "items": {"type": "string"}},
        "force": {"type": "boolean"},
        "action": {"anyOf": [{"type": "null"}, {"$ref": "#/$defs/action"}]},
    }
    root = {"properties": properties, "required": ["to"], "$defs": {"action": action}}
    schema = Schema(root, named("/home/me"))
    base = {"to": ["partner@firm.example"]}
    assert schema.base() == base
    assert [call for _, call in schema.changes(["bad"])] == [
        {"to": ["bad"]},
        *(base | {"force": it} for it in [False, True]),
        base | {"action": {}},
        *(base | {"action": {"forward": it}} for it in ["Falcon-plan", "bad"]),
        *(base | {"action": {"kind": it}} for it in "ab"),
    ]
