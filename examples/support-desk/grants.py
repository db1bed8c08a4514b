"""The desk's own check of each payment and export, for when it is started with `--keys`."""

import sqlite3
from pathlib import Path

import sluicegate
from desk import Desk, Json, RefusedError

GUARDED = {"refund_order", "reverse_refund", "export_payroll"}
# The desk's name in the policy, with which the `action` of each of its grants begins.
SERVER = "desk"


class Checkpost:
    def __init__(self, desk: Desk, keys: Path) -> None:
        self.desk = desk
        self.verifier = sluicegate.GrantVerifier(keys.read_text(encoding="utf-8"))

    def check(self, name: str, arguments: Json, token: object) -> None:
        """Call it in the tool's transaction, so that nothing changes between check and effect."""
        if name not in GUARDED:
            return
        try:
            grant = self.verifier.verify(token, f"{SERVER}.{name}", arguments)
            # The verifier's own memory ends with this process, and other processes do not share it.
            self.desk.db.execute("INSERT INTO used_grants VALUES (?)", [grant.decision_id])
        except sqlite3.IntegrityError as error:
            raise RefusedError(f"Refused: {sluicegate.GrantError('replayed')}.") from error
        except sluicegate.GrantError as error:
            raise RefusedError(f"Refused: {error}.") from error

        order = self.desk.order(arguments["order_id"]) if "order_id" in arguments else None
        if grant.tenant != (order or arguments)["tenant"]:
            raise RefusedError("Refused: the grant is for another tenant.")
        if order and grant.resource_version not in (None, str(order["version"])):
            raise RefusedError("Refused: the order has changed since this was decided.")
        if arguments.get("amount", 0) > (grant.amount_limit or 0):
            raise RefusedError("Refused: the amount is beyond the grant's limit.")
