"""The real Gemini CLI in a scratch home, with a scripted model behind the Gemini API."""

import json
from contextlib import contextmanager

from developer import HOSTS, Home, Server

SETTINGS = {
    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
    # A named model spares the request that picks one.
    "model": {"name": "gemini-2.5-pro", "disableLoopDetection": True},
    "privacy": {"usageStatisticsEnabled": False},
    "security": {"auth": {"selectedType": "gemini-api-key"}},
    "tools": {"useRipgrep": False},
}


class Model(Server):
    """Makes the calls of `script` in order."""

    def __init__(self):
        super().__init__("127.0.0.1")
        self.script, self.results, self.tools = [], [], []

    def answer(self, path, body):
        request, part = json.loads(body), {"text": "Done."}
        groups = request.get("tools", [])
        tools = [tool["name"] for group in groups for tool in group.get("functionDeclarations", [])]
        # A request with no tools is an errand of the host's own.
        if tools:
            parts = [part for content in request["contents"] for part in content["parts"]]
            responses = [one["functionResponse"] for one in parts if "functionResponse" in one]
            self.tools, self.results = tools, [json.dumps(one["response"]) for one in responses]
            if len(responses) < len(self.script):
                name, arguments = self.script[len(responses)]
                part = {"functionCall": {"name": name, "args": arguments}}
        candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
        response = json.dumps({"candidates": [candidate]})
        if "alt=sse" in path:
            return "text/event-stream", f"data: {response}\n\n".encode()
        return "application/json", response.encode()


class Gemini(Home):
    def __init__(self, binary, folder, model):
        super().__init__(binary, folder)
        self.model = model
        self.settings = self.home / ".gemini/settings.json"
        self.write(".gemini/settings.json", json.dumps(SETTINGS))
        self.write(".gemini/trustedFolders.json", json.dumps({str(self.project): "TRUST_FOLDER"}))
        self.environment |= {
            "GEMINI_API_KEY": "scripted",
            "GEMINI_CLI_NO_RELAUNCH": "1",
            "GOOGLE_GEMINI_BASE_URL": model.url,
        }

    @classmethod
    @contextmanager
    def start(cls, binary, folder):
        with Model() as model:
            yield cls(binary, folder, model)

    def types(self, prompt, script, mode="yolo"):
        self.model.script, self.model.results = script, []
        self.run(HOSTS / "gemini", "--approval-mode", mode, "--prompt", prompt)
        assert len(self.model.results) == len(script), self.model.results
        return self.model.results

    def told_the_model(self):
        return "".join(self.model.requests)

    def runs(self, command):
        return "run_shell_command", {"command": command}

    def reads(self, path):
        return "read_file", {"file_path": str(path)}

    def writes(self, path, line):
        return "write_file", {"file_path": str(path), "content": f"{line}\n"}
