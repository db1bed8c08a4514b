"""What blocking and async sessions share, and which of them guards the code that runs now."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from ._errors import SluicegateError
from ._transport import Transport


class BaseSession:
    """Keep `id` and `token` to go on with the session in another process."""

    def __init__(self, transport: Transport, session_id: str, token: str) -> None:
        self._transport = transport
        self.id = session_id
        self.token = token

    @contextmanager
    def active(self) -> Iterator[None]:
        """Makes this session guard each `@tool` called in the block, or in tasks started there."""
        outer = _active.set(self)
        try:
            yield
        finally:
            _active.reset(outer)


_active: ContextVar[BaseSession] = ContextVar("sluicegate_session")


def active_session() -> BaseSession:
    try:
        return _active.get()
    except LookupError:
        raise SluicegateError(
            "no session guards this tool, so it did not run; call it in `with session.active():`"
        ) from None
