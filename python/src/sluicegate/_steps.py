"""Each operation as the requests that it makes, written once for blocking and async callers."""

import time
from collections.abc import Generator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, TypeVar
from urllib.parse import quote

from ._types import (
    AnswerCheck,
    Approval,
    ApprovalState,
    Call,
    Decision,
    Leak,
    Receipt,
    Secrecy,
    Speaker,
    Status,
    Trust,
)

T = TypeVar("T")
LONGEST_POLL = 25.0


@dataclass(frozen=True)
class Request:
    """A POST of the fields that are not `None`, or a GET if there is no body."""

    path: str
    body: dict[str, Any] | None = None
    wait: float = field(default=0.0, kw_only=True)


Steps = Generator[Request, Any, T]


def _path(*segments: str) -> str:
    # A dot is escaped too, or an id of ".." would name another route.
    return "/v1/" + "/".join(quote(segment, safe="").replace(".", "%2E") for segment in segments)


def open_session(
    user: str, tenant: str | None, agent: str | None, roles: Sequence[str], lifetime: float | None
) -> Steps[tuple[str, str]]:
    principal = {"user": user, "tenant": tenant, "agent": agent, "roles": roles}
    answer = yield Request(_path("sessions"), {**principal, "lifetime_seconds": lifetime})
    return answer["session_id"], answer["agent_token"]


def delegate(
    session: str, tools: Sequence[str], fields: Sequence[str], lifetime: float | None
) -> Steps[tuple[str, str]]:
    body = {"tools": tools, "fields": fields, "lifetime_seconds": lifetime}
    answer = yield Request(_path("sessions", session, "delegate"), body)
    return answer["session_id"], answer["agent_token"]


def hand_back(session: str) -> Steps[None]:
    yield Request(_path("sessions", session, "hand-back"), {})


def change_role(
    verb: str, user: str, role: str, tenant: str | None, until: datetime | None = None
) -> Steps[None]:
    body = {"user": user, "role": role, "tenant": tenant, "ends_at": until and _moment(until)}
    yield Request(_path("roles", verb), body)


def _moment(moment: datetime) -> str:
    return moment.astimezone().isoformat()


def add_request(
    session: str, text: str, speaker: Speaker, customer_id: str | None, tools: Sequence[str] | None
) -> Steps[str]:
    body = {"text": text, "speaker": speaker, "customer_id": customer_id, "tools": tools}
    answer = yield Request(_path("sessions", session, "requests"), body)
    return str(answer["intent_id"])


def report_content(
    session: str, content: Any, source: str, trust: Trust, secrecy: Secrecy
) -> Steps[Any]:
    body = {"content": content, "source": source, "trust": trust, "secrecy": secrecy}
    answer = yield Request(_path("sessions", session, "content"), body)
    return answer["content"]


def check_answer(session: str, text: str) -> Steps[AnswerCheck]:
    answer = yield Request(_path("sessions", session, "answer"), {"text": text})
    leaks = [Leak(leak["reason"], leak["url"], leak["loads_itself"]) for leak in answer["leaks"]]
    return AnswerCheck(answer["decision"], leaks)


def authorize(
    session: str, tool: str, arguments: dict[str, Any], timeout: float | None, **options: Any
) -> Steps[Decision]:
    body = {"tool": tool, "arguments": arguments, "timeout_seconds": timeout, **options}
    return _decision((yield Request(_path("sessions", session, "calls"), body)))


def resume(session: str, decision_id: str, timeout: float | None) -> Steps[Decision]:
    path = _path("sessions", session, "calls", decision_id, "resume")
    return _decision((yield Request(path, {"timeout_seconds": timeout})))


def undo(session: str, decision_id: str, timeout: float | None, dry_run: bool) -> Steps[Decision]:
    path = _path("sessions", session, "calls", decision_id, "undo")
    return _decision((yield Request(path, {"timeout_seconds": timeout, "dry_run": dry_run})))


def cancel(session: str, decision_id: str) -> Steps[None]:
    yield Request(_path("sessions", session, "calls", decision_id, "cancel"), {})


def _receipt(told: dict[str, Any]) -> Receipt:
    ending = told["execution"], told["decision_id"], told["reference"]
    return Receipt(*ending, has_result="result" in told, result=told.get("result"))


def _decision(answer: dict[str, Any]) -> Decision:
    call = answer["call"] if answer["decision"] == "allow" else None
    return Decision(
        decision_id=answer["decision_id"],
        decision=answer["decision"],
        reason_code=answer["reason_code"],
        reasons=answer["reasons"],
        expires_at=answer["expires_at"],
        message=answer["message"],
        call=Call(call["tool"], call["arguments"], call.get("grant")) if call else None,
        receipt=_receipt(answer["receipt"]) if answer.get("receipt") else None,
        card=answer["card"],
        drop_fields=answer["drop_fields"],
    )


def report(session: str, decision_id: str, result: Any, status: Status) -> Steps[Any]:
    path = _path("sessions", session, "calls", decision_id, "outcome")
    answer = yield Request(path, {"status": status, "result": result})
    return answer["result"]


def wait(session: str, decision_id: str, seconds: float) -> Steps[ApprovalState]:
    deadline = time.monotonic() + seconds
    path = _path("sessions", session, "calls", decision_id, "approval")
    while True:
        poll = min(max(deadline - time.monotonic(), 0.0), LONGEST_POLL)
        answer = yield Request(f"{path}?wait_seconds={poll:.3f}", wait=poll)
        state: ApprovalState = answer["state"]
        if state != "pending" or time.monotonic() >= deadline:
            return state


def approvals() -> Steps[list[Approval]]:
    cards = yield Request(_path("approvals"))
    return [
        Approval(
            decision_id=card["decision_id"],
            session_id=card["session_id"],
            action=card["action"],
            arguments=card["arguments"],
            reasons=card["reasons"],
            card=card,
        )
        for card in cards
    ]


def grants() -> Steps[list[dict[str, Any]]]:
    return list((yield Request(_path("grants"))))


def answer_approval(decision_id: str | Sequence[str], verb: str, **body: object) -> Steps[None]:
    if isinstance(until := body.get("remember"), datetime):
        body["remember"] = {"until": _moment(until)}
    if isinstance(decision_id, str):
        yield Request(_path("approvals", decision_id, verb), body)
    else:
        yield Request(_path("approvals", verb), {**body, "decision_ids": list(decision_id)})
