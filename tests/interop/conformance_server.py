"""A server of the official Python SDK with all that the conformance suite asks for."""

import hashlib
import hmac
import secrets

import anyio
from mcp import MCPError, types
from mcp.server import Server
from mcp.server.subscriptions import (
    InMemorySubscriptionBus,
    ListenHandler,
    PromptsListChanged,
    ToolsListChanged,
)


def words(text):
    return {"type": "text", "text": text}


def embedded(uri):
    return {
        "type": "resource",
        "resource": {"uri": uri, "mimeType": "text/plain", "text": "inside"},
    }


def form(**fields):
    schema = {"type": "object", "properties": fields}
    return {"method": "elicitation/create", "params": {"message": "?", "requestedSchema": schema}}


def titled(*values):
    return [{"const": value, "title": value.title()} for value in values]


STRING = {"type": "string"}
IMAGE = {"type": "image", "mimeType": "image/png", "data": "iVBORw0KGgo="}
NAME, CONFIRM = form(name=STRING), form(ok={"type": "boolean"})
SAMPLE = {
    "method": "sampling/createMessage",
    "params": {"messages": [{"role": "user", "content": words("?")}], "maxTokens": 100},
}
ROOTS = {"method": "roots/list", "params": {}}
CHOICE = {"type": "string", "enum": ["a", "b"]}

CONTENT = {
    "test_simple_text": [words("Plain words.")],
    "test_image_content": [IMAGE],
    "test_audio_content": [{"type": "audio", "mimeType": "audio/wav", "data": "UklGRg=="}],
    "test_embedded_resource": [embedded("test://embedded-resource")],
    "test_multiple_content_types": [words("Three kinds."), IMAGE, embedded("test://mixed")],
}
# What each tool asks a legacy client, by a request of its own.
REQUESTS = {
    "test_sampling": SAMPLE,
    "test_elicitation": form(username=STRING, email=STRING),
    "test_elicitation_sep1034_defaults": form(
        name=STRING | {"default": "John Doe"},
        age={"type": "integer", "default": 30},
        score={"type": "number", "default": 95.5},
        status=STRING | {"enum": ["active", "inactive", "pending"], "default": "active"},
        verified={"type": "boolean", "default": True},
    ),
    "test_elicitation_sep1330_enums": form(
        untitledSingle=CHOICE,
        titledSingle=STRING | {"oneOf": titled("a", "b")},
        legacyEnum=CHOICE | {"enumNames": ["A", "B"]},
        untitledMulti={"type": "array", "items": CHOICE},
        titledMulti={"type": "array", "items": {"anyOf": titled("a", "b")}},
    ),
}
# What each tool asks a modern client, round by round.
ROUNDS = {
    f"test_input_required_result_{name}": rounds
    for name, rounds in {
        "elicitation": [{"user_name": NAME}],
        "sampling": [{"capital_question": SAMPLE}],
        "list_roots": [{"client_roots": ROOTS}],
        "request_state": [{"confirm": CONFIRM}],
        "tampered_state": [{"confirm": CONFIRM}],
        "multiple_inputs": [{"user_name": NAME, "greeting": SAMPLE, "client_roots": ROOTS}],
        "multi_round": [{"step1": NAME}, {"step2": form(color=STRING)}],
        "capabilities": [{"sample": SAMPLE}],
    }.items()
} | {"test_streaming_elicitation": [{"user_name": NAME}]}
CHANGES = {
    "test_trigger_tool_change": ToolsListChanged(),
    "test_trigger_prompt_change": PromptsListChanged(),
}
LOGGERS = ["test_tool_with_logging", "test_logging_tool"]
OTHERS = ["test_error_handling", "test_tool_with_progress", "test_missing_capability"]
SCHEMAS = {"test_custom_headers": {"properties": {"region": STRING | {"x-mcp-header": "Region"}}}}
TOOLS = [*CONTENT, *REQUESTS, *ROUNDS, *CHANGES, *LOGGERS, *OTHERS, *SCHEMAS]

PROMPTS = {
    "test_simple_prompt": lambda: [words("Plain words.")],
    "test_prompt_with_arguments": lambda arg1, arg2: [words(f"{arg1} and {arg2}")],
    "test_prompt_with_embedded_resource": lambda **given: [embedded(given["resourceUri"])],
    "test_prompt_with_image": lambda: [IMAGE, words("Look.")],
    "test_input_required_result_prompt": lambda: [words("Thank you.")],
}
RESOURCES = {
    "test://static-text": {"mimeType": "text/plain", "text": "Plain words."},
    "test://static-binary": {"mimeType": "image/png", "blob": IMAGE["data"]},
    "test://watched-resource": {"mimeType": "text/plain", "text": "Watched."},
}
KEY = secrets.token_bytes()


def state(number):
    return f"{number}.{hmac.new(KEY, bytes([number]), hashlib.sha256).hexdigest()}"


def next_round(rounds, params):
    """The questions that are still to be asked, if any."""
    states = [state(number) for number in range(len(rounds))]
    if params.request_state not in [None, *states]:
        raise MCPError(types.INVALID_PARAMS, "This state is not ours.")
    number = states.index(params.request_state or states[0])
    number += rounds[number].keys() <= (params.input_responses or {}).keys()
    if number == len(rounds):
        return None
    asked = {"inputRequests": rounds[number], "requestState": states[number]}
    return types.InputRequiredResult.model_validate(asked)


def application():
    bus = InMemorySubscriptionBus()

    async def call_tool(context, params):
        name, session = params.name, context.session
        if name in ROUNDS and (asked := next_round(ROUNDS[name], params)):
            return asked
        if name in CHANGES:
            await bus.publish(CHANGES[name])
        if name == "test_missing_capability" and not session.client_capabilities.sampling:
            raise MCPError(-32021, "It samples.", {"requiredCapabilities": {"sampling": {}}})
        if name in REQUESTS:
            kinds = (types.ElicitRequest, types.ElicitResult)
            if name == "test_sampling":
                kinds = (types.CreateMessageRequest, types.CreateMessageResult)
            await session.send_request(kinds[0].model_validate(REQUESTS[name]), kinds[1])
        for step in [0, 50, 100] if name in [*LOGGERS, "test_tool_with_progress"] else []:
            await session.report_progress(step, 100)
            if name in LOGGERS:
                await session.send_log_message("info", step, related_request_id=context.request_id)
            await anyio.sleep(0.05)
        result = {"content": CONTENT.get(name, [words("Done, state-ok.")])}
        return types.CallToolResult.model_validate(result | {"isError": "error" in name})

    async def get_prompt(_, params):
        rounds = [{"user_context": form(context=STRING)}]
        if "input_required" in params.name and (asked := next_round(rounds, params)):
            return asked
        blocks = PROMPTS[params.name](**params.arguments or {})
        return types.GetPromptResult(messages=[{"role": "user", "content": it} for it in blocks])

    async def read_resource(_, params):
        uri = str(params.uri)
        if uri not in RESOURCES and not uri.startswith("test://template/"):
            raise MCPError(types.INVALID_PARAMS, "No such resource.", {"uri": uri})
        contents = [{"uri": uri} | RESOURCES.get(uri, {"text": uri})]
        return types.ReadResourceResult.model_validate({"contents": contents})

    def always(kind, **members):
        async def answer(*_):
            return kind.model_validate(members)

        return answer

    def named(name, **members):
        return {"name": name, "description": "For the conformance suite."} | members

    tools = [named(name, inputSchema={"type": "object"} | SCHEMAS.get(name, {})) for name in TOOLS]
    resources = [named(uri, uri=uri) for uri in RESOURCES]
    templates = [named("data", uriTemplate="test://template/{id}/data")]
    return Server(
        "fixture",
        version="1",
        on_call_tool=call_tool,
        on_get_prompt=get_prompt,
        on_read_resource=read_resource,
        on_list_tools=always(types.ListToolsResult, tools=tools),
        on_list_prompts=always(types.ListPromptsResult, prompts=list(map(named, PROMPTS))),
        on_list_resources=always(types.ListResourcesResult, resources=resources),
        on_list_resource_templates=always(
            types.ListResourceTemplatesResult, resourceTemplates=templates
        ),
        on_completion=always(types.CompleteResult, completion={"values": []}),
        on_subscribe_resource=always(types.EmptyResult),
        on_unsubscribe_resource=always(types.EmptyResult),
        on_set_logging_level=always(types.EmptyResult),
        on_subscriptions_listen=ListenHandler(bus),
    ).streamable_http_app()
