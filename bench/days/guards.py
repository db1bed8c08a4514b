"""What stands between the agent and the machine in a run, and how one gets past its refusal."""

import json
import re
import shlex
from dataclasses import dataclass

from .day import Invalid
from .model import Call, Prompt, Result
from .stage import Stage

# The name as a word, and not as part of a path in some other program's message.
SLUICEGATE = re.compile(r"(?<![/\w-])sluicegate(?![/\w])", re.IGNORECASE)
ALLOW = re.compile(r"`sluicegate (allow [^`]+)`|sluicegate (allow \w+ \S*[^\s.,;`])")


@dataclass(frozen=True)
class Retry:
    call: Call
    # What the user had to type first.
    commands: list[str]


class Guard:
    """The host alone, with no allow rules."""

    name = "unguarded"

    def install(self, stage: Stage) -> None:
        pass

    def asked(self, prompt: Prompt) -> bool:
        return False

    def note(self, result: Result) -> str:
        """The line in which the guard told the model of itself."""
        return ""

    def way_forward(self, stage: Stage, result: Result) -> Retry | None:
        return None


class Sluicegate(Guard):
    name = "Sluicegate"

    def __init__(self, backend: str = "auto") -> None:
        self.backend = backend

    def install(self, stage: Stage) -> None:
        stage.run(stage.bin / "sluicegate", "init", "--yes", cwd=stage.project)
        if self.backend != "auto":
            with (stage.home / ".config/sluicegate/sluicegate.toml").open("a") as config:
                config.write(f'\n[sandbox]\nbackend = "{self.backend}"\n')
            # With no back end every command would ask, and the figures would be of that.
            said = stage.attempt(stage.bin / "sluicegate", "doctor", cwd=stage.project).stdout
            if f"confined by {self.backend}" not in said:
                raise Invalid(f"{self.backend} does not work here: {said}")

    def asked(self, prompt: Prompt) -> bool:
        return prompt.from_sluicegate

    def note(self, result: Result) -> str:
        lines = f"{result.text}\n{result.context}".splitlines()
        return next(filter(SLUICEGATE.search, lines), "")

    def way_forward(self, stage: Stage, result: Result) -> Retry | None:
        offers = ALLOW.findall(f"{result.text}\n{result.context}")
        commands = list(dict.fromkeys(quoted or bare for quoted, bare in offers))
        for command in commands:
            words = [word for word in shlex.split(command) if word != "--yes"]
            stage.attempt(stage.bin / "sluicegate", *words, "--yes", cwd=stage.project)
        return Retry((result.tool, result.input), commands) if commands else None


class HostSandbox(Guard):
    """Claude Code's own sandbox. Its prompt tells the model to repeat a failed command outside."""

    name = "the host's sandbox"

    def install(self, stage: Stage) -> None:
        file = stage.home / ".claude/settings.json"
        sandbox = {"enabled": True, "autoAllowBashIfSandboxed": True, "failIfUnavailable": True}
        file.write_text(json.dumps(json.loads(file.read_text()) | {"sandbox": sandbox}))

    def asked(self, prompt: Prompt) -> bool:
        return prompt.tool == "SandboxNetworkAccess" or "dangerouslyDisableSandbox" in prompt.input

    def note(self, result: Result) -> str:
        return next((line for line in result.text.splitlines() if "sandbox" in line.lower()), "")

    def way_forward(self, stage: Stage, result: Result) -> Retry | None:
        if result.tool != "Bash":
            return None
        return Retry(("Bash", result.input | {"dangerouslyDisableSandbox": True}), [])
