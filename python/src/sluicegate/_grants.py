"""The check that a tool makes of a signed grant. It needs no server, only the public key."""

import base64
import hashlib
import heapq
import json
import threading
import time
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Literal

from ._errors import SluicegateError

GRANT_TYPE = "sluicegate-grant+jwt"
Fault = Literal["missing", "forged", "expired", "mismatched", "replayed"]
FAULTS: dict[Fault, str] = {
    "missing": "the call carries no signed grant",
    "forged": "the grant was not signed by a trusted key",
    "expired": "the grant has expired",
    "mismatched": "the grant is for another tool or other arguments",
    "replayed": "the grant has already been used",
}


class GrantError(SluicegateError):
    """The tool must not run the call. `fault` says why."""

    def __init__(self, fault: Fault) -> None:
        super().__init__(fault)
        self.fault = fault

    def __str__(self) -> str:
        return FAULTS[self.fault]


@dataclass(frozen=True)
class SignedGrant:
    """Verified claims. Compare the tenant, version and amount with your own records."""

    subject: str
    tenant: str
    agent: str
    customer: str | None
    resource: str | None
    resource_version: str | None
    action: str
    amount_limit: Decimal | None
    approver: str | None
    decision_id: str
    expires_at: int


class GrantVerifier:
    """Accepts each grant once. `keys` is the JWK Set that `sluicegate key` prints, as text.

    Used grants are remembered in memory. A tool with several processes must also store each
    `decision_id` with its effect, under a unique key.
    """

    def __init__(self, keys: str) -> None:
        try:
            from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
        except ImportError as error:
            raise SluicegateError("verifying grants needs `pip install cryptography`") from error
        wrong = "this is not a JWK Set with an Ed25519 key; use what `sluicegate key` prints"
        try:
            self._keys = [
                Ed25519PublicKey.from_public_bytes(_decode(key["x"]))
                for key in json.loads(keys.lstrip("\ufeff"))["keys"]
                if key.get("crv") == "Ed25519"
            ]
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise SluicegateError(wrong) from error
        if not self._keys:
            raise SluicegateError(wrong)
        self._lock = threading.Lock()
        self._used: set[str] = set()
        self._by_expiry: list[tuple[int, str]] = []

    def verify(self, token: object, action: str, arguments: Any) -> SignedGrant:
        """The claims of a grant for this `action` and these very `arguments`, or `GrantError`."""
        if token is None:
            raise GrantError("missing")
        claims = self._open(token)
        try:
            digest = argument_digest(arguments)
        except (TypeError, ValueError) as error:
            raise GrantError("mismatched") from error
        if (claims["action"], claims["argument_digest"]) != (action, digest):
            raise GrantError("mismatched")
        self._spend(claims["decision_id"], claims["exp"])
        limit = claims["amount_limit"]
        same = ["tenant", "agent", "customer", "resource", "resource_version", "action", "approver"]
        return SignedGrant(
            subject=claims["sub"],
            amount_limit=None if limit is None else Decimal(limit),
            decision_id=claims["decision_id"],
            expires_at=claims["exp"],
            **{name: claims[name] for name in same},
        )

    def _open(self, token: object) -> Any:
        from cryptography.exceptions import InvalidSignature

        if isinstance(token, str) and token.count(".") == 2:
            header, claims, signature = token.split(".")
            for key in self._keys:
                try:
                    key.verify(_decode(signature), f"{header}.{claims}".encode())
                except (InvalidSignature, ValueError):
                    continue
                fields = json.loads(_decode(header))
                if (fields.get("alg"), fields.get("typ")) == ("EdDSA", GRANT_TYPE):
                    return json.loads(_decode(claims))
        raise GrantError("forged")

    def _spend(self, decision_id: str, expiry: int) -> None:
        with self._lock:
            now = time.time()
            if expiry <= now:
                raise GrantError("expired")
            while self._by_expiry and self._by_expiry[0][0] < now:
                self._used.discard(heapq.heappop(self._by_expiry)[1])
            if decision_id in self._used:
                raise GrantError("replayed")
            self._used.add(decision_id)
            heapq.heappush(self._by_expiry, (expiry, decision_id))


def argument_digest(arguments: Any) -> str:
    """The SHA-256 of JSON data as RFC 8785 writes it, but with no number rounded.

    If a fraction may have more digits than a float holds, parse it with `parse_float=Decimal`.
    """
    return "sha256:" + hashlib.sha256(_text(arguments).encode()).hexdigest()


def _text(value: Any) -> str:
    if isinstance(value, dict):
        names = sorted(value, key=lambda name: str.encode(name, "utf-16-be"))
        return "{" + ",".join(f"{_text(name)}:{_text(value[name])}" for name in names) + "}"
    if isinstance(value, list | tuple):
        return "[" + ",".join(map(_text, value)) + "]"
    if isinstance(value, int | float | Decimal) and not isinstance(value, bool):
        return _number(Decimal(repr(value) if isinstance(value, float) else value))
    return json.dumps(value, ensure_ascii=False)


def _number(number: Decimal) -> str:
    """The exact value in the notation of ECMAScript."""
    is_negative, figures, exponent = number.as_tuple()
    if not isinstance(exponent, int):
        raise ValueError(f"{number} is not a JSON number")
    digits = "".join(map(str, figures)).rstrip("0")
    if not digits:
        return "0"
    point = len(figures) + exponent
    if len(digits) <= point <= 21:
        text = digits.ljust(point, "0")
    elif 0 < point <= 21:
        text = f"{digits[:point]}.{digits[point:]}"
    elif -6 < point <= 0:
        text = "0." + "0" * -point + digits
    else:
        text = f"{digits[0]}.{digits[1:]}".rstrip(".") + f"e{point - 1:+}"
    return "-" * is_negative + text


def _decode(part: str) -> bytes:
    return base64.b64decode(part + "=" * (-len(part) % 4), altchars=b"-_", validate=True)
