"""The official SDK clients behind one blocking interface that speaks plain JSON."""

import json
import shutil
import subprocess
from contextlib import asynccontextmanager, contextmanager
from functools import partial
from pathlib import Path

import httpx2
import mcp
from anyio.from_thread import start_blocking_portal
from mcp import types
from mcp.client.streamable_http import streamable_http_client
from pydantic import TypeAdapter

from binary import PATIENCE, ROOT

NODE = shutil.which("node")
NODE_MODULES = ROOT / "target/tools/node/node_modules"
KINDS = ["python-legacy", "python-modern", "typescript-legacy", "typescript-modern"]

ELICITED = {"action": "accept", "content": {"name": "Zoë 字"}}
SAMPLED = {"role": "assistant", "model": "scripted", "content": {"type": "text", "text": "forty"}}


class ProtocolError(Exception):
    """A JSON-RPC error, or a message that the SDK itself refused."""

    def __init__(self, code, message):
        super().__init__(message)
        self.code = code


class Client:
    def __init__(self, send):
        self._send = send

    def request(self, method, **params):
        return self._send(method, params)

    def call(self, tool, /, **arguments):
        return self.request("tools/call", name=tool, arguments=arguments)

    def tools(self):
        return {tool["name"]: tool for tool in self.request("tools/list")["tools"]}

    def received(self, kind):
        """What came outside of results: `progress`, `logs`, `elicitations` or `samplings`."""
        return self.request("events")[kind]


def connect(kind, launch, sampling):
    """`launch` holds a `command` with its `args`, or a `url` with its `token`."""
    sdk, era = kind.split("-")
    return {"python": _python, "typescript": _typescript}[sdk](era == "modern", launch, sampling)


@contextmanager
def _typescript(modern, launch, sampling):
    options = {"modern": modern, "launch": launch, "sampling": sampling}
    options |= {"elicited": ELICITED, "sampled": SAMPLED}
    with subprocess.Popen(
        [NODE, Path(__file__).with_name("client.cjs"), json.dumps(options)],
        env={"NODE_PATH": NODE_MODULES},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        encoding="utf-8",
    ) as driver:

        def send(method, params):
            print(json.dumps({"method": method, "params": params}), file=driver.stdin, flush=True)
            answer = json.loads(driver.stdout.readline())
            if "error" in answer:
                raise ProtocolError(answer["error"].get("code"), answer["error"]["message"])
            return answer["result"]

        yield Client(send)


def _plain(model, **options):
    return model.model_dump(mode="json", by_alias=True, exclude_unset=True, **options)


@asynccontextmanager
async def _http(url, token):
    headers = {"Authorization": f"Bearer {token}"}
    async with (
        httpx2.AsyncClient(headers=headers, trust_env=False, timeout=PATIENCE) as http,
        streamable_http_client(url, http_client=http) as streams,
    ):
        yield streams


@contextmanager
def _python(modern, launch, sampling):
    events = {"progress": [], "logs": [], "elicitations": [], "samplings": []}

    def recorder(kind, answer=None):
        async def record(*arguments):
            events[kind].append(_plain(arguments[-1], exclude={"meta"}))
            return answer

        return record

    async def on_progress(progress, total, _message):
        events["progress"].append([progress, total])

    sdk = mcp.Client(
        _http(**launch) if "url" in launch else mcp.StdioServerParameters(**launch),
        mode="auto" if modern else "legacy",
        read_timeout_seconds=PATIENCE,
        log_level="debug",
        logging_callback=recorder("logs"),
        elicitation_callback=recorder("elicitations", types.ElicitResult(**ELICITED)),
        elicitation_capabilities=types.ElicitationCapability(form={}),
        sampling_callback=recorder("samplings", types.CreateMessageResult(**SAMPLED))
        if sampling
        else None,
    )
    references = TypeAdapter(types.PromptReference | types.ResourceTemplateReference)
    methods = {
        "tools/list": sdk.list_tools,
        "tools/call": partial(sdk.call_tool, progress_callback=on_progress),
        "resources/list": sdk.list_resources,
        "resources/templates/list": sdk.list_resource_templates,
        "resources/read": sdk.read_resource,
        "prompts/list": sdk.list_prompts,
        "prompts/get": sdk.get_prompt,
        "completion/complete": lambda ref, argument: sdk.complete(
            references.validate_python(ref), argument
        ),
        "logging/setLevel": sdk.set_logging_level,
    }
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(sdk):

        def send(method, params):
            if method == "events":
                return events
            if method == "era":
                return "modern" if sdk.protocol_version >= "2026-07-28" else "legacy"
            try:
                return _plain(portal.call(partial(methods[method], **params)))
            except mcp.MCPError as error:
                raise ProtocolError(error.code, str(error)) from error

        yield Client(send)
