"""The decorator that puts a tool function behind the active session."""

import asyncio
import functools
import inspect
import json
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeVar, cast, overload

from . import _steps
from ._errors import SluicegateError, Stopped, ToolError
from ._session import BaseSession, active_session
from ._steps import Steps
from ._types import Call, Decision, Status

Function = TypeVar("Function", bound=Callable[..., Any])


@overload
def tool(function: Function, /) -> Function: ...
@overload
def tool(
    *,
    name: str | None = None,
    wait: float = 0,
    timeout: float | None = None,
    failures: tuple[type[Exception], ...] = (),
    unjudged: Collection[str] = (),
) -> Callable[[Function], Function]: ...
def tool(
    function: Callable[..., Any] | None = None,
    /,
    *,
    name: str | None = None,
    wait: float = 0,
    timeout: float | None = None,
    failures: tuple[type[Exception], ...] = (),
    unjudged: Collection[str] = (),
) -> Any:
    """Authorizes each call, runs the arguments that were judged, and returns the contained result.

    Arguments, defaults included, and the result must be JSON data. A call that may not run raises
    `Stopped`, and one whose function raises, `ToolError`.

    Args:
        name: The tool's name under `[tools]` in the config, if not the function's own.
        wait: Seconds to wait for a person when the call needs approval.
        timeout: Seconds after which a call that has not returned counts as `unknown`.
        failures: Exceptions that mean that nothing took effect. Any other leaves that `unknown`.
        unjudged: Parameters that the model cannot set, such as `self` or a framework's context.
    """

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        guarded = Tool(function, name or function.__name__, wait, timeout, failures, unjudged)

        def call(*positional: Any, **keywords: Any) -> Any:
            session = active_session()
            judged, others = guarded.split(positional, keywords)
            decision = session._transport.run(session.token, guarded.admit(session.id, judged))
            return guarded.run(session, decision, others)

        async def call_async(*positional: Any, **keywords: Any) -> Any:
            session = active_session()
            judged, others = guarded.split(positional, keywords)
            admission = guarded.admit(session.id, judged)
            decision = await session._transport.run_async(session.token, admission)
            return await guarded.run_async(session, decision, others)

        wrapper = call_async if inspect.iscoroutinefunction(function) else call
        functools.update_wrapper(wrapper, function).__dict__["_sluicegate_tool"] = guarded
        return wrapper

    return decorate(function) if function else decorate


@dataclass
class Tool:
    function: Callable[..., Any]
    name: str
    wait: float
    timeout: float | None
    failures: tuple[type[Exception], ...]
    unjudged: Collection[str]

    def __post_init__(self) -> None:
        self.signature = inspect.signature(self.function)
        for parameter in self.signature.parameters.values():
            if parameter.kind in (parameter.POSITIONAL_ONLY, parameter.VAR_POSITIONAL):
                raise TypeError(f"{self.name}: `{parameter}` must accept a keyword")
        if strangers := set(self.unjudged) - self.signature.parameters.keys():
            raise TypeError(f"{self.name} has no parameter {min(strangers)!r} to leave unjudged")

    @staticmethod
    def behind(function: Callable[..., Any]) -> "Tool":
        if not hasattr(function, "_sluicegate_tool"):
            raise TypeError(f"{function!r} is not decorated with `@sluicegate.tool`")
        return cast(Tool, function._sluicegate_tool)

    def split(
        self, positional: tuple[Any, ...], keywords: dict[str, Any]
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        """All the arguments by name: those to judge, and the others."""
        bound = self.signature.bind(*positional, **keywords)
        bound.apply_defaults()
        judged = dict(zip(self.signature.parameters, bound.args, strict=False)) | bound.kwargs
        others = {name: judged.pop(name) for name in self.unjudged}
        return judged, others

    def admit(self, session: str, arguments: dict[str, Any]) -> Steps[Decision]:
        decision = yield from _steps.authorize(session, self.name, arguments, self.timeout)
        if decision.decision == "ask" and self.wait > 0:
            state = yield from _steps.wait(session, decision.decision_id, self.wait)
            if state != "pending":
                return (yield from _steps.resume(session, decision.decision_id, self.timeout))
        return decision

    def run(self, session: BaseSession, decision: Decision, others: dict[str, Any]) -> Any:
        arguments = self._permitted(decision).arguments
        try:
            result = self.function(**arguments, **others)
        except BaseException as error:
            ending = self._raised(session.id, decision, error)
            if isinstance(error, Exception):
                return session._transport.run(session.token, ending)
            with suppress(SluicegateError):
                session._transport.run(session.token, ending)
            raise
        return session._transport.run(session.token, self._returned(session.id, decision, result))

    async def run_async(
        self, session: BaseSession, decision: Decision, others: dict[str, Any]
    ) -> Any:
        async def end(ending: Steps[Any]) -> Any:
            return await asyncio.shield(session._transport.run_async(session.token, ending))

        arguments = self._permitted(decision).arguments
        try:
            result = await self.function(**arguments, **others)
        except Exception as error:
            return await end(self._raised(session.id, decision, error))
        except asyncio.CancelledError as error:
            with suppress(SluicegateError):
                await end(self._raised(session.id, decision, error))
            raise
        return await end(self._returned(session.id, decision, result))

    def _permitted(self, decision: Decision) -> Call:
        if decision.call is None:
            raise Stopped(decision)
        if decision.call.tool != self.name:
            raise SluicegateError(f"this decision allows {decision.call.tool}, not {self.name}")
        return decision.call

    def _returned(self, session: str, decision: Decision, result: Any) -> Steps[Any]:
        try:
            json.dumps(result, allow_nan=False)
        except (TypeError, ValueError) as error:
            yield from _steps.report(session, decision.decision_id, None, "committed")
            raise ToolError(f"{self.name} ran, but its result is not JSON data: {error}") from error
        return (yield from _steps.report(session, decision.decision_id, result, "committed"))

    def _raised(self, session: str, decision: Decision, error: BaseException) -> Steps[None]:
        if not isinstance(error, Exception):
            yield from _steps.report(session, decision.decision_id, None, "cancelled")
            return
        status: Status = "failed" if isinstance(error, self.failures) else "unknown"
        text = f"{type(error).__name__}: {error}"
        contained = yield from _steps.report(session, decision.decision_id, text, status)
        raise ToolError(contained) from error
