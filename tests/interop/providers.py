"""Checks requests and answers against the providers' SDKs. Run by a Python that has both."""

import json
import sys
from collections.abc import Iterable
from types import UnionType
from typing import Annotated, Any, Literal, NotRequired, Required, Union, get_args, get_origin

import anthropic.types
from anthropic.types.message_create_params import MessageCreateParamsNonStreaming
from openai.types.chat import ChatCompletion
from openai.types.chat.completion_create_params import CompletionCreateParamsNonStreaming
from openai.types.responses import Response
from openai.types.responses.response import IncompleteDetails
from openai.types.responses.response_create_params import ResponseCreateParamsNonStreaming
from typing_extensions import get_type_hints, is_typeddict

TYPES: dict[str, Any] = {
    "openai": (CompletionCreateParamsNonStreaming, ChatCompletion),
    "responses": (ResponseCreateParamsNonStreaming, Response),
    "anthropic": (MessageCreateParamsNonStreaming, anthropic.types.Message),
}


def fits(value: Any, kind: Any) -> bool:
    """Pydantic would pass over unknown keys, and over all that is in an `Iterable`."""
    origin, parts = get_origin(kind), get_args(kind)
    if origin in (Required, NotRequired, Annotated):
        return fits(value, parts[0])
    if origin in (Union, UnionType):
        return any(fits(value, part) for part in parts)
    if origin is Literal:
        return value in parts
    if is_typeddict(kind):
        fields = get_type_hints(kind, include_extras=True)
        needed = {name for name, field in fields.items() if get_origin(field) is Required}
        return (
            isinstance(value, dict)
            and needed <= value.keys() <= fields.keys()
            and all(fits(inner, fields[name]) for name, inner in value.items())
        )
    if origin is dict:
        return isinstance(value, dict)
    if origin in (list, Iterable):
        return isinstance(value, list) and all(fits(item, parts[0]) for item in value)
    return isinstance(kind, type) and isinstance(value, kind)


def main() -> None:
    for api, request, answer in json.load(sys.stdin):
        request_type, answer_type = TYPES[api]
        assert fits(request, request_type), request
        assert not fits(request | {"tools": [{"nmae": "x"}]}, request_type)
        answer_type.model_validate(answer)
    incomplete = get_args(IncompleteDetails.model_fields["reason"].annotation)[0]
    print(json.dumps([*get_args(anthropic.types.StopReason), *get_args(incomplete)]))


if __name__ == "__main__":
    main()
