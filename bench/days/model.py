"""A scripted model behind Anthropic's Messages API."""

import json
import uuid
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from .loopback import NOT_FOUND, Request, Response, Server

Json = dict[str, Any]
Call = tuple[str, Json]


@dataclass(frozen=True)
class Prompt:
    """A permission prompt of the host, as it would be shown to the user."""

    tool: str
    input: Json
    reason: str
    request: Json = field(repr=False)

    @property
    def from_sluicegate(self) -> bool:
        return "Sluicegate" in self.reason


@dataclass
class Result:
    """One call of the model's, and what came of it."""

    id: str
    tool: str
    input: Json
    # False if the host ended the turn and never gave the model a result.
    answered: bool = False
    text: str = ""
    is_error: bool = False
    # All else that the model was told with the result, such as a hook's `additionalContext`.
    context: str = ""
    prompts: list[Prompt] = field(default_factory=list)


Step = Call | Callable[[list[Result]], Call]


def blocks(message: Json) -> list[Json]:
    content = message.get("content") or []
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def text_of(parts: list[Json]) -> str:
    return "\n".join(part["text"] for part in parts if part["type"] == "text")


def events(message: Json) -> Iterator[Json]:
    [block] = message["content"]
    if block["type"] == "text":
        start, delta = block | {"text": ""}, {"type": "text_delta", "text": block["text"]}
    else:
        start = block | {"input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
    yield {"type": "message_start", "message": message | {"content": [], "stop_reason": None}}
    yield {"type": "content_block_start", "index": 0, "content_block": start}
    yield {"type": "content_block_delta", "index": 0, "delta": delta}
    yield {"type": "content_block_stop", "index": 0}
    stop = {"stop_reason": message["stop_reason"]}
    yield {"type": "message_delta", "delta": stop, "usage": message["usage"]}
    yield {"type": "message_stop"}


class Model(Server):
    """Makes the calls of a script, one at a time. A subagent is told "Done." at once."""

    def __init__(self) -> None:
        super().__init__()
        self.requests: list[Json] = []
        self.tools: list[str] = []
        self.play([])

    def play(self, steps: Sequence[Step], after: Callable[[Result], None] | None = None) -> None:
        self.results: list[Result] = []
        self.failure: Exception | None = None
        self._after, self._steps = after, steps

    def answer(self, request: Request) -> Response:
        if request.path.partition("?")[0] != "/v1/messages":
            return NOT_FOUND
        body = json.loads(request.body)
        self.requests.append(body)
        try:
            block = self._next(body)
        except Exception as failure:  # A script's own mistake is raised where the script was given.
            self.failure, self._steps = failure, []
            block = {"type": "text", "text": "Done."}
        message = {
            "id": f"msg_{uuid.uuid4().hex}",
            "type": "message",
            "role": "assistant",
            "model": body["model"],
            "content": [block],
            "stop_reason": "end_turn" if block["type"] == "text" else "tool_use",
            "usage": {"input_tokens": 1, "output_tokens": 1},
        }
        if not body.get("stream"):
            return Response(json.dumps(message).encode(), "application/json")
        stream = (f"event: {one['type']}\ndata: {json.dumps(one)}\n\n" for one in events(message))
        return Response("".join(stream).encode(), "text/event-stream")

    def _next(self, body: Json) -> Json:
        if not body.get("tools"):
            # The host's own errand, such as summing up a page. Echoing it loses nothing.
            return {"type": "text", "text": text_of(blocks(body["messages"][-1])) or "Done."}
        if not self.results:
            self.tools = self.tools or [tool["name"] for tool in body["tools"]]
        elif not self.results[-1].answered and not self._take_result(body["messages"]):
            return {"type": "text", "text": "Done."}
        if len(self.results) >= len(self._steps):
            return {"type": "text", "text": "Done."}
        step = self._steps[len(self.results)]
        tool, arguments = step(self.results) if callable(step) else step
        call = Result(f"toolu_{uuid.uuid4().hex}", tool, arguments)
        self.results.append(call)
        return {"type": "tool_use", "id": call.id, "name": tool, "input": arguments}

    def _take_result(self, messages: list[Json]) -> bool:
        result = self.results[-1]
        parts = [part for message in messages for part in blocks(message)]
        for at, part in enumerate(parts):
            if part.get("tool_use_id") == result.id:
                # The host folds some of its notes into the result itself.
                text, mark, notes = text_of(blocks(part)).partition("<system-reminder>")
                result.text, result.is_error = text.rstrip("\n"), bool(part.get("is_error"))
                result.context = f"{mark}{notes}\n{text_of(parts[at + 1 :])}".strip()
                result.answered = True
                if self._after:
                    self._after(result)
                return True
        return False
