"""The real Codex in a scratch home, with a scripted model behind the Responses API."""

import json
from contextlib import contextmanager

from developer import HOSTS, Home, Server

CONFIG = """\
model_provider = "scripted"
sandbox_mode = "workspace-write"
check_for_update_on_startup = false
analytics.enabled = false
features = {{ plugins = false, apps = false }}
model_providers.scripted = {{ name = "scripted", base_url = "{url}/v1" }}
"""


def text_of(output):
    return output if isinstance(output, str) else "".join(part.get("text", "") for part in output)


class Model(Server):
    """Makes the calls of `script` in order. A freeform tool takes text for its arguments."""

    def __init__(self):
        super().__init__("127.0.0.1")
        self.play([])

    def play(self, script):
        self.script, self.results, self.tools = script, [], []

    def answer(self, _, body):
        request = json.loads(body)
        item = {"type": "message", "role": "assistant"}
        item["content"] = [{"type": "output_text", "text": "Done."}]
        # A subagent is not given the last result.
        outputs = [one["output"] for one in request["input"] if one["type"].endswith("call_output")]
        if not self.tools or len(outputs) > len(self.results):
            self.tools = self.tools or list(self._offered(request))
            self.results = [text_of(output) for output in outputs]
            if len(outputs) < len(self.script):
                item = self._call(*self.script[len(outputs)]) | {"call_id": f"c{len(outputs)}"}
        events = [
            {"type": "response.output_item.done", "item": item},
            {"type": "response.completed", "response": {"id": "r"}},
        ]
        stream = "".join(f"event: {one['type']}\ndata: {json.dumps(one)}\n\n" for one in events)
        return "text/event-stream", stream.encode()

    @staticmethod
    def _offered(request):
        for group in (
            tool for part in [request, *request["input"]] for tool in part.get("tools", [])
        ):
            is_named = "tools" in group and group["name"] != "functions"
            for tool in group.get("tools", [group]):
                yield (f"{group['name']}." if is_named else "") + tool.get("name", tool["type"])

    @staticmethod
    def _call(tool, arguments):
        namespace, _, name = tool.rpartition(".")
        call = {"name": name} | ({"namespace": namespace} if namespace else {})
        if isinstance(arguments, str):
            return call | {"type": "custom_tool_call", "input": arguments}
        return call | {"type": "function_call", "arguments": json.dumps(arguments)}


class Codex(Home):
    def __init__(self, binary, folder, model):
        super().__init__(binary, folder)
        self.model = model
        self.settings = self.home / ".codex/hooks.json"
        self.write(".codex/config.toml", CONFIG.format(url=model.url))

    @classmethod
    @contextmanager
    def start(cls, binary, folder):
        with Model() as model:
            yield cls(binary, folder, model)

    def types(self, prompt, script, *options):
        self.model.play(script)
        # This stands for the user's `/hooks`, which needs a terminal.
        self.run(HOSTS / "codex", "exec", "--dangerously-bypass-hook-trust", *options, prompt)
        assert len(self.model.results) == len(script), self.model.results
        return self.model.results

    def told_the_model(self):
        return "".join(self.model.requests)

    def runs(self, command):
        return "exec_command", {"cmd": command, "login": False}

    def reads(self, path):
        return self.runs(f"cat {path}")

    def writes(self, path, line):
        return "apply_patch", f"*** Begin Patch\n*** Add File: {path}\n+{line}\n*** End Patch"
