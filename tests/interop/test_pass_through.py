"""What a client gets through the gateway is what it gets from the server itself."""

import base64
import json

import pytest

from binary import eventually
from clients import ELICITED, ProtocolError
from rig import succeeded, text

HARMLESS = """effects = ["read"]
returns = { trust = "own", secrecy = "public" }"""
EVERYTHING = "\n".join(
    f"[servers.everything.tools.{tool}]\n{HARMLESS}"
    for tool in [
        "echo",
        "get-annotated-message",
        "get-resource-links",
        "get-structured-content",
        "get-sum",
        "get-tiny-image",
        "toggle-simulated-logging",
        "trigger-elicitation-request",
        "trigger-long-running-operation",
        "trigger-sampling-request",
    ]
)
# These say which era and which server answered, so a bridge must change them.
ENVELOPE = {"resultType", "ttlMs", "cacheScope", "io.modelcontextprotocol/serverInfo"}


def payload(result):
    meta = {key: value for key, value in result.get("_meta", {}).items() if key not in ENVELOPE}
    return {key: value for key, value in result.items() if key not in ENVELOPE} | {"_meta": meta}


class Pair:
    """One server, connected to both ways. Each request is made on both and must be equal."""

    def __init__(self, rig, server, table, *options, sampling=False):
        rig.configure(**{server: table})
        self.kind = rig.kind
        self.direct = rig.direct(server, sampling)
        self.gateway = rig.gateway(*options, sampling=sampling)

    def request(self, method, **params):
        result = self.gateway.request(method, **params)
        assert payload(result) == payload(self.direct.request(method, **params))
        return result

    def call(self, tool, /, **arguments):
        return self.request("tools/call", name=tool, arguments=arguments)

    def received(self, kind):
        assert self.gateway.received(kind) == self.direct.received(kind)
        return self.gateway.received(kind)

    def tools(self):
        direct = self.direct.tools()
        # The gateway strips the tasks capability, and so cannot offer a tool that needs it.
        for tools in (gateway := self.gateway.tools()), direct:
            tools.pop("simulate-research-query", None)
        # 2026-07-28 has no `execution`, and in that era this client drops the field.
        if self.kind == "typescript-modern":
            for tool in direct.values():
                tool.pop("execution", None)
        assert list(gateway.items()) == list(direct.items())
        return gateway


def test_filesystem(rig):
    note = 'Grüße 字 \U0001f30a \u2028 "quoted" \\ \t\r\n' * 4000
    (rig.files / "note.txt").write_bytes(note.encode())
    (rig.files / "dot.png").write_bytes(bytes(range(256)))
    pair = Pair(rig, "filesystem", 'pack = "filesystem"')

    assert "outputSchema" in pair.tools()["read_text_file"]
    read = pair.call("read_text_file", path=str(rig.files / "note.txt"))
    assert read["structuredContent"] == {"content": note}
    image = pair.call("read_media_file", path=str(rig.files / "dot.png"))["content"][0]
    assert base64.b64decode(image["data"]) == bytes(range(256))
    assert "note.txt" in succeeded(pair.call("list_directory", path=str(rig.files)))
    missing = pair.call("read_text_file", path=str(rig.files / "missing.txt"))
    assert missing["isError"] and "ENOENT" in text(missing)


def test_memory(rig):
    entity = {"name": "Weir", "entityType": "place", "observations": ["upstream of the mill"]}
    rig.memory.write_text(json.dumps({"type": "entity", **entity}))
    pair = Pair(rig, "memory", 'pack = "memory"')

    assert "create_entities" in pair.tools()
    assert pair.call("read_graph")["structuredContent"]["entities"] == [entity]
    assert "Weir" in succeeded(pair.call("search_nodes", query="mill"))


def test_git(rig, repository):
    (rig.files / "README.md").write_text("A changed project.\n")
    pair = Pair(rig, "git", 'pack = "git"')

    assert "git_commit" in pair.tools()
    assert "README.md" in succeeded(pair.call("git_status", repo_path=repository))
    assert "+A changed" in succeeded(pair.call("git_diff_unstaged", repo_path=repository))
    assert "Start" in succeeded(pair.call("git_log", repo_path=repository))


def test_fetch(rig, site):
    url = f"{site.url}/tides"
    pair = Pair(rig, "fetch", 'pack = "fetch"', "--request", f"Summarise {url}")

    assert list(pair.tools()) == ["fetch"]
    assert site.article in succeeded(pair.call("fetch", url=url))
    assert site.visits == ["/tides", "/tides"]
    assert pair.request("prompts/list")["prompts"][0]["name"] == "fetch"


def test_tool_results_of_every_shape(rig):
    pair = Pair(rig, "everything", EVERYTHING)

    assert "echo" in pair.tools()
    assert succeeded(pair.call("echo", message="a\nb\u0000字")) == "Echo: a\nb\u0000字"
    assert "0.30000000000000004" in succeeded(pair.call("get-sum", a=0.1, b=0.2))
    assert pair.call("get-tiny-image")["content"][1]["type"] == "image"
    assert pair.call("get-structured-content", location="Chicago")["structuredContent"]
    annotated = pair.call("get-annotated-message", messageType="error", includeImage=True)
    assert all(block["annotations"] for block in annotated["content"])
    assert pair.call("get-resource-links", count=2)["content"][-1]["type"] == "resource_link"


def test_resources_prompts_and_completion(rig):
    pair = Pair(rig, "everything", EVERYTHING)

    resources = pair.request("resources/list")["resources"]
    assert resources
    for resource in resources:
        assert pair.request("resources/read", uri=resource["uri"])["contents"]
    template = pair.request("resources/templates/list")["resourceTemplates"][0]["uriTemplate"]
    # A templated resource holds the time of day, so it differs from one read to the next.
    read = pair.gateway.request("resources/read", uri=template.format(resourceId=7))
    assert read["contents"][0]["text"].startswith("Resource 7")

    assert pair.request("prompts/list")["prompts"]
    prompt = pair.request("prompts/get", name="args-prompt", arguments={"city": "Łódź"})
    assert "Łódź" in prompt["messages"][0]["content"]["text"]
    for reference, name, value, completed in [
        ({"type": "ref/prompt", "name": "completable-prompt"}, "department", "Eng", "Engineering"),
        ({"type": "ref/resource", "uri": template}, "resourceId", "7", "7"),
    ]:
        argument = {"name": name, "value": value}
        answer = pair.request("completion/complete", ref=reference, argument=argument)
        assert answer["completion"]["values"] == [completed]

    with pytest.raises(ProtocolError) as unknown:
        pair.gateway.request("prompts/get", name="no-such-prompt")
    assert unknown.value.code == -32602


def test_progress_logging_and_elicitation(rig):
    pair = Pair(rig, "everything", EVERYTHING)

    succeeded(pair.call("trigger-long-running-operation", duration=1, steps=4))
    # An SDK may drop a notice that arrives together with the result.
    progress = pair.gateway.received("progress")
    assert progress and progress == [[1, 4], [2, 4], [3, 4], [4, 4]][: len(progress)]

    assert ELICITED["content"]["name"] in succeeded(pair.call("trigger-elicitation-request"))
    [elicitation] = pair.received("elicitations")
    assert "name" in elicitation["requestedSchema"]["properties"]
    assert len(rig.calls("everything")) == 2

    if rig.kind.endswith("legacy"):
        pair.request("logging/setLevel", level="debug")
    # The server logs once, at a random level, as it starts to log and again every five seconds.
    succeeded(pair.gateway.call("toggle-simulated-logging"))
    log = eventually(lambda: pair.gateway.received("logs"))[0]
    assert log["data"].lower().startswith(log["level"])
    succeeded(pair.gateway.call("toggle-simulated-logging"))


def test_sampling_is_off_by_default(rig):
    rig.configure(everything=EVERYTHING)
    client = rig.gateway(sampling=True)

    assert "trigger-sampling-request" not in client.tools()
    with pytest.raises(ProtocolError):
        client.call("trigger-sampling-request", prompt="How many?")
    succeeded(client.call("echo", message="still here"))
    assert rig.calls("everything") == [("echo", {"message": "still here"})]
    assert client.received("samplings") == []
    # A client may start a second gateway, only to ask for its era.
    openings = [m for m in rig.messages("everything") if m.get("method") == "initialize"]
    assert {"sampling" in opening["params"]["capabilities"] for opening in openings} == {False}


def test_sampling_passes_for_a_server_that_is_allowed_it(rig):
    pair = Pair(rig, "everything", f"sampling = true\n{EVERYTHING}", sampling=True)

    assert "forty" in succeeded(pair.call("trigger-sampling-request", prompt="How many?"))
    [sampling] = pair.received("samplings")
    assert "How many?" in sampling["messages"][0]["content"]["text"]
