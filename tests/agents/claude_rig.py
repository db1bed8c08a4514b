"""The real Claude Code in a scratch home. Its user says no to each of Sluicegate's questions."""

import json
from contextlib import contextmanager

from days.claude import Claude
from developer import Home


class ClaudeCode(Home):
    def __init__(self, binary, folder):
        super().__init__(binary, folder)
        self.settings = self.home / ".claude/settings.json"
        self.write(".claude/settings.json", "{}")
        self._requests = []

    @classmethod
    @contextmanager
    def start(cls, binary, folder):
        yield cls(binary, folder)

    def session(self):
        return Claude(
            self.home,
            self.project,
            environment=self.environment,
            answer=lambda prompt: not prompt.from_sluicegate,
        )

    def types(self, prompt, script):
        with self.session() as claude:
            results = claude.types(prompt, script)
            self._requests += claude.model.requests
        assert len(results) == len(script), results
        return [result.text for result in results]

    def told_the_model(self):
        return json.dumps(self._requests)

    def runs(self, command):
        return "Bash", {"command": command}

    def reads(self, path):
        return "Read", {"file_path": str(self.project / path)}

    def writes(self, path, line):
        return "Write", {"file_path": str(self.project / path), "content": f"{line}\n"}
