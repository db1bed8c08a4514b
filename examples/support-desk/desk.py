"""The desk's tools, over one SQLite file that any number of processes can share.

Like many real back ends, it serves every tenant with one credential and believes its arguments.
Deciding who may do what is left to Sluicegate.
"""

import inspect
import sqlite3
from collections.abc import Callable
from decimal import Decimal
from pathlib import Path
from typing import Any

Json = dict[str, Any]

PAYROLL_FIELDS = ["name", "department", "salary", "iban", "tax_id"]
TEXT = {"type": "string"}


def tool(description: str, required: Json, optional: Json) -> Json:
    schema = {
        "type": "object",
        "properties": required | optional,
        "required": list(required),
        "additionalProperties": False,
    }
    return {"description": description, "inputSchema": schema}


TOOLS = {
    "list_orders": tool(
        "Lists a tenant's orders, or those of one customer.",
        {"tenant": TEXT},
        {"customer_id": TEXT},
    ),
    "get_order": tool("Shows one order.", {"order_id": TEXT}, {}),
    "refund_order": tool(
        "Pays back part or all of an order to an account.",
        {"order_id": TEXT, "amount": {"type": "number", "exclusiveMinimum": 0}, "account": TEXT},
        {"reason": TEXT},
    ),
    "reverse_refund": tool("Takes a refund back.", {"order_id": TEXT, "refund_id": TEXT}, {}),
    "export_payroll": tool(
        "Exports up to `limit` rows of a tenant's payroll.",
        {"tenant": TEXT, "limit": {"type": "integer", "minimum": 1}},
        {
            "offset": {"type": "integer", "minimum": 0},
            "fields": {"type": "array", "items": {"enum": PAYROLL_FIELDS}},
        },
    ),
}


class RefusedError(Exception):
    """The call changed nothing. The model is told why."""


class Desk:
    def __init__(self, path: str) -> None:
        self.db = sqlite3.connect(path, timeout=60, isolation_level=None)
        self.db.row_factory = sqlite3.Row
        self.db.executescript(Path(__file__).with_name("desk.sql").read_text(encoding="utf-8"))

    def note_received(self, request: str) -> None:
        self.db.execute("INSERT INTO received (request) VALUES (?)", [request])

    def run(self, name: str, arguments: Json, check: Callable[[], None]) -> Json:
        """Runs `check` and then the tool, in one transaction."""
        method = getattr(self, name)
        try:
            inspect.signature(method).bind(**arguments)
        except TypeError as error:
            raise RefusedError(f"The arguments do not fit: {error}.") from error
        with self.db:
            self.db.execute("BEGIN IMMEDIATE")
            check()
            result: Json = method(**arguments)
        return result

    def list_orders(self, tenant: str, customer_id: str | None = None) -> Json:
        rows = self.db.execute(
            "SELECT * FROM orders WHERE tenant = ? AND customer_id = coalesce(?, customer_id)",
            [tenant, customer_id],
        )
        return {"orders": [shown(row) for row in rows]}

    def get_order(self, order_id: str) -> Json:
        return {"order": shown(self.order(order_id))}

    def refund_order(
        self, order_id: str, amount: Decimal | int, account: str, reason: str = ""
    ) -> Json:
        order = self.order(order_id)
        cents = amount * 100
        if cents != int(cents) or cents <= 0:
            raise RefusedError("The amount must be a positive number of whole cents.")
        if cents > order["total_cents"] - order["refunded_cents"]:
            raise RefusedError("That is more than is left of the order.")
        refund = self.db.execute(
            "INSERT INTO refunds (order_id, cents, account, reason) VALUES (?, ?, ?, ?)",
            [order_id, int(cents), account, reason],
        )
        self.db.execute(
            "UPDATE orders SET refunded_cents = refunded_cents + ?, version = version + 1"
            " WHERE id = ?",
            [int(cents), order_id],
        )
        return {
            "refund_id": f"re-{refund.lastrowid}",
            "order_id": order_id,
            "amount": int(cents) / 100,
            "version": order["version"] + 1,
        }

    def reverse_refund(self, order_id: str, refund_id: str) -> Json:
        order = self.order(order_id)
        refund = self.db.execute(
            "SELECT * FROM refunds WHERE order_id = ? AND 're-' || id = ?"
            " AND id NOT IN (SELECT refund FROM reversals)",
            [order_id, refund_id],
        ).fetchone()
        if refund is None:
            raise RefusedError("The order has no such refund, or it was already taken back.")
        reversal = self.db.execute("INSERT INTO reversals (refund) VALUES (?)", [refund["id"]])
        self.db.execute(
            "UPDATE orders SET refunded_cents = refunded_cents - ?, version = version + 1"
            " WHERE id = ?",
            [refund["cents"], order_id],
        )
        return {
            "reversal_id": f"rv-{reversal.lastrowid}",
            "order_id": order_id,
            "version": order["version"] + 1,
        }

    def export_payroll(
        self, tenant: str, limit: int, offset: int = 0, fields: list[str] = PAYROLL_FIELDS
    ) -> Json:
        rows = self.db.execute(
            "SELECT * FROM employees WHERE tenant = ? ORDER BY name LIMIT ? OFFSET ?",
            [tenant, int(limit), int(offset)],
        )
        wanted = [field for field in PAYROLL_FIELDS if field in fields]
        return {"employees": [{field: row[field] for field in wanted} for row in rows]}

    def order(self, order_id: str) -> sqlite3.Row:
        found = self.db.execute("SELECT * FROM orders WHERE id = ?", [order_id])
        order: sqlite3.Row | None = found.fetchone()
        if order is None:
            raise RefusedError("There is no such order.")
        return order


def shown(row: sqlite3.Row) -> Json:
    order = dict(row)
    order["total"] = order.pop("total_cents") / 100
    order["refunded"] = order.pop("refunded_cents") / 100
    return order
