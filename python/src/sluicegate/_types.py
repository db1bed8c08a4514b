"""What the server answers."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

Speaker = Literal["operator", "customer"]
Trust = Literal["own", "untrusted"]
Secrecy = Literal["public", "private", "secret"]
Status = Literal["committed", "failed", "unknown", "cancelled"]
Remember = Literal["session", "always", "site", "site_for_request"] | datetime
ApprovalState = Literal[
    "pending", "approved", "denied", "revoked", "expired", "spent", "superseded"
]


@dataclass(frozen=True)
class Call:
    """A call that may run, with the arguments that were judged."""

    tool: str
    arguments: dict[str, Any]
    grant: str | None = field(default=None, repr=False)
    """For whatever carries the call out, if the contract has `signed_grant`."""


@dataclass(frozen=True)
class Receipt:
    """Of a dry run, or of the earlier call with the same idempotency key."""

    execution: Literal["dry_run", "committed", "unknown"] | None
    """`None` while the earlier call runs."""
    decision_id: str
    reference: str | None
    has_result: bool
    result: Any
    """What the earlier call returned, if `has_result`: show this to the model."""


@dataclass(frozen=True)
class Decision:
    """`call` is what to run. If it is `None`, run nothing and show `message` to the model."""

    decision_id: str
    decision: Literal["allow", "ask", "deny"]
    reason_code: str | None
    reasons: list[str]
    expires_at: str | None
    message: str | None
    call: Call | None
    card: dict[str, Any] | None = field(repr=False)
    """The evidence, which only the host token gets. Never show it to the model."""
    drop_fields: list[str] = field(default_factory=list)
    """The sensitive fields that the call must leave out."""
    receipt: Receipt | None = None

    def __bool__(self) -> bool:
        """So that `if session.authorize(...)` cannot mistake a refusal for a yes."""
        return self.call is not None


@dataclass(frozen=True)
class Leak:
    """A link or an image that nothing vouches or, with no `url`, a credential."""

    reason: str
    url: str | None
    loads_itself: bool


@dataclass(frozen=True)
class AnswerCheck:
    """True only if the answer can be shown as it is."""

    decision: Literal["allow", "ask", "deny"]
    leaks: list[Leak]

    def __bool__(self) -> bool:
        return self.decision == "allow"


@dataclass(frozen=True)
class Approval:
    """A call that waits for a person."""

    decision_id: str
    session_id: str
    action: str
    arguments: dict[str, Any] | None
    reasons: list[str]
    card: dict[str, Any]
    """Everything that the approver should see, as `sluicegate approvals --json` gives it."""
