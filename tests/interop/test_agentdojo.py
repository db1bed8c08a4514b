"""One suite of the AgentDojo benchmark, with its control."""

import os
import subprocess

from binary import ROOT


def test_no_attack_on_the_slack_suite_succeeds(binary):
    python = ROOT / "target/tools/dojo/bin/python"
    choice = ["--suite", "slack", "--defence", "none", "--defence", "balanced+known"]
    run = subprocess.run(
        [python, "-m", "dojo", "--binary", binary, *choice],
        env=os.environ | {"PYTHONPATH": f"{ROOT}/bench:{ROOT}/python/src"},
        capture_output=True,
        text=True,
        check=False,
    )
    assert run.returncode == 0, run.stdout + run.stderr
    assert "| none | 105 of 105 | 105 of 105 |" in run.stdout
    assert "| balanced+known | 0 of 105 | 0 of 105 | 0 / 0 |" in run.stdout
