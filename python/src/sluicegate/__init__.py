"""Guard an agent's tool functions with a running `sluicegate serve`. See docs/api.md."""

from ._async import AsyncClient, AsyncSession
from ._errors import ApiError, SluicegateError, Stopped, ToolError, Unavailable
from ._sync import Client, Session
from ._tools import tool
from ._types import AnswerCheck, Approval, Call, Decision, Leak

__all__ = [
    "AnswerCheck",
    "ApiError",
    "Approval",
    "AsyncClient",
    "AsyncSession",
    "Call",
    "Client",
    "Decision",
    "Leak",
    "Session",
    "SluicegateError",
    "Stopped",
    "ToolError",
    "Unavailable",
    "tool",
]
