"""The client for asyncio."""

from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from datetime import datetime
from typing import Any, TypeVar

from . import _steps
from ._session import BaseSession
from ._steps import Steps
from ._tools import Tool
from ._transport import DEFAULT_URL, Transport
from ._types import (
    AnswerCheck,
    Approval,
    ApprovalState,
    Decision,
    Remember,
    Secrecy,
    Speaker,
    Status,
    Trust,
)

T = TypeVar("T")


class AsyncClient:
    """A connection to `sluicegate serve` with a host, approver or agent token."""

    def __init__(self, url: str = DEFAULT_URL, *, token: str, timeout: float = 30) -> None:
        self._transport = Transport(url, timeout, is_async=True)
        self._token = token

    async def __aenter__(self) -> "AsyncClient":
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        await self._transport.close_async()

    async def open_session(
        self,
        user: str,
        *,
        tenant: str | None = None,
        agent: str | None = None,
        roles: Sequence[str] = (),
        lifetime: float | None = None,
    ) -> "AsyncSession":
        """As the host, opens a clean session. What is returned holds only its agent token."""
        session_id, token = await self._run(
            _steps.open_session(user, tenant, agent, roles, lifetime)
        )
        return AsyncSession(self._transport, session_id, token)

    def session(self, session_id: str) -> "AsyncSession":
        """An existing session, reached with this client's token."""
        return AsyncSession(self._transport, session_id, self._token)

    async def add_request(
        self,
        session_id: str,
        text: str,
        *,
        speaker: Speaker,
        customer_id: str | None = None,
        tools: Sequence[str] | None = None,
    ) -> str:
        """As the host, adds a person's own words, never a model's. Returns the intent's id.

        `tools` are the effectful tools that the request calls for. Any other then asks.
        """
        return await self._run(_steps.add_request(session_id, text, speaker, customer_id, tools))

    async def add_role(
        self, user: str, role: str, *, tenant: str | None = None, until: datetime | None = None
    ) -> None:
        """As the host, gives a user a role."""
        await self._run(_steps.change_role("add", user, role, tenant, until))

    async def remove_role(self, user: str, role: str, *, tenant: str | None = None) -> None:
        """As the host, takes a role away, also from open sessions and approved calls."""
        await self._run(_steps.change_role("remove", user, role, tenant))

    async def grants(self) -> list[dict[str, Any]]:
        """As an approver, lists the standing grants."""
        return await self._run(_steps.grants())

    async def approvals(self) -> list[Approval]:
        """As an approver, lists the calls that wait, the oldest first."""
        return await self._run(_steps.approvals())

    async def approve(
        self, decision_id: str | Sequence[str], *, approver: str, remember: Remember | None = None
    ) -> None:
        """Lets a waiting call, or several of one session, run once. `approver` is a person."""
        await self._run(
            _steps.answer_approval(decision_id, "approve", approver=approver, remember=remember)
        )

    async def deny(
        self, decision_id: str | Sequence[str], *, approver: str, note: str | None = None
    ) -> None:
        """Refuses a waiting call, or several of one session. The model is shown the `note`."""
        await self._run(_steps.answer_approval(decision_id, "deny", approver=approver, note=note))

    async def revoke(self, decision_id: str, *, approver: str) -> None:
        """Takes back an unspent approval, a denial or a grant."""
        await self._run(_steps.answer_approval(decision_id, "revoke", approver=approver))

    async def _run(self, steps: Steps[T]) -> T:
        return await self._transport.run_async(self._token, steps)


class AsyncSession(BaseSession):
    """One conversation of one model."""

    async def report_content(
        self, content: T, *, source: str, trust: Trust = "untrusted", secrecy: Secrecy = "private"
    ) -> T:
        """Reports JSON data that the model will see, and returns the copy to show it."""
        contained: T = await self._run(
            _steps.report_content(self.id, content, source, trust, secrecy)
        )
        return contained

    async def check_answer(self, text: str) -> AnswerCheck:
        """Looks in a final answer for links, images and credentials that could carry data out."""
        return await self._run(_steps.check_answer(self.id, text))

    @asynccontextmanager
    async def delegate(
        self, tools: Sequence[str], *, fields: Sequence[str] = (), lifetime: float | None = None
    ) -> AsyncIterator["AsyncSession"]:
        """Guards the block with a subagent's session, which may call only `tools`.

        However the block ends, that session ends too, and all that it saw joins this one.
        """
        session_id, token = await self._run(_steps.delegate(self.id, tools, fields, lifetime))
        child = AsyncSession(self._transport, session_id, token)
        try:
            with child.active():
                yield child
        finally:
            await child._run(_steps.hand_back(child.id))

    async def authorize(
        self,
        tool: str,
        arguments: dict[str, Any],
        *,
        timeout: float | None = None,
        idempotency_key: str | None = None,
        dry_run: bool = False,
    ) -> Decision:
        """Decides a call. If it is allowed, `report` its outcome within `timeout` seconds."""
        options = {"idempotency_key": idempotency_key, "dry_run": dry_run}
        return await self._run(_steps.authorize(self.id, tool, arguments, timeout, **options))

    async def undo(
        self, decision_id: str, *, timeout: float | None = None, dry_run: bool = False
    ) -> Decision:
        """Decides the call that compensates for a committed one. Run and report it as any other."""
        return await self._run(_steps.undo(self.id, decision_id, timeout, dry_run))

    async def cancel(self, decision_id: str) -> None:
        """Records that a running call is wanted stopped. Its outcome must still be reported."""
        await self._run(_steps.cancel(self.id, decision_id))

    async def report(
        self, decision_id: str, result: Any = None, *, status: Status = "committed"
    ) -> Any:
        """Records how a call ended, and returns the result or error to show the model."""
        return await self._run(_steps.report(self.id, decision_id, result, status))

    async def wait(self, decision_id: str, seconds: float) -> ApprovalState:
        """Waits until a person answers, or the time is up."""
        return await self._run(_steps.wait(self.id, decision_id, seconds))

    async def resume(self, decision_id: str, *, timeout: float | None = None) -> Decision:
        """Decides a waiting call again. An approved one is allowed once, as it was stored."""
        return await self._run(_steps.resume(self.id, decision_id, timeout))

    async def run_approved(
        self, decision_id: str, function: Callable[..., Awaitable[T]], /, **unjudged: Any
    ) -> T:
        """Resumes a call, runs its `@tool` function with the stored arguments, and reports."""
        tool = Tool.behind(function, is_async=True)
        decision = await self.resume(decision_id, timeout=tool.timeout)
        result: T = await tool.run_async(self, decision, unjudged)
        return result

    async def _run(self, steps: Steps[T]) -> T:
        return await self._transport.run_async(self.token, steps)
