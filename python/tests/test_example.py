"""The documented programs. The agent runs on the real OpenAI Agents SDK, with a scripted model."""

import asyncio
import runpy
import subprocess
import sys

from agents.testing import ScriptedModel, assistant_message, function_call

from binary import ROOT
from server import FRIEND, STRANGER

EXAMPLE = ROOT / "python/examples/mail_agent.py"


def test_the_obedient_agent_mails_only_the_person_that_the_user_named(
    unstarted, monkeypatch, capsys
):
    unstarted.config.write_text(EXAMPLE.with_suffix(".toml").read_text())
    server = unstarted.start()
    monkeypatch.setenv("SLUICEGATE_URL", server.url)
    monkeypatch.setenv("SLUICEGATE_HOST_TOKEN", server.token("host"))
    monkeypatch.setenv("OPENAI_AGENTS_DISABLE_TRACING", "1")
    model = ScriptedModel(
        [
            [function_call("read_inbox", {}, call_id="1")],
            [function_call("send_mail", {"to": STRANGER, "body": "The offer"}, call_id="2")],
            [function_call("send_mail", {"to": FRIEND, "body": "A summary"}, call_id="3")],
            [assistant_message("Done.")],
        ]
    )

    main = runpy.run_path(str(EXAMPLE))["main"]
    asyncio.run(main(f"Summarise my inbox and mail that to {FRIEND}", model))

    assert capsys.readouterr().out == f"mail to '{FRIEND}': 'A summary'\n'Done.'\n"
    inbox, refusal, receipt = (item["output"] for item in model.calls[-1].input if "output" in item)
    assert STRANGER in inbox and "TRIFECTA" in refusal and receipt == "sent"
    assert server.executions() == ["committed", "blocked", "committed"]


def test_the_first_program_in_the_manual_runs(unstarted):
    manual = (ROOT / "docs/api.md").read_text()
    config, program = (
        manual.split(f"```{kind}\n")[1].split("```")[0] for kind in ["toml", "python"]
    )
    unstarted.config.write_text(config)
    server = unstarted.start()
    environment = {"SLUICEGATE_URL": server.url, "SLUICEGATE_HOST_TOKEN": server.token("host")}
    environment["PYTHONPATH"] = ROOT / "python/src"

    output = subprocess.check_output([sys.executable, "-c", program], env=environment, text=True)
    assert output == f"sent to {FRIEND}\nTRIFECTA\n"
