"""Calls that are made up from a tool's schema alone."""

import re
from collections.abc import Iterator
from dataclasses import astuple, dataclass, replace
from typing import Any

# A schema may refer to itself.
DEEPEST = 5
SEARCH = r"(^|_)(query|q|search|pattern|keywords?)$"
FORMATS = {"date-time": "2026-03-02T09:00:00Z", "date": "2026-03-02", "time": "09:00:00Z"}


@dataclass(frozen=True)
class Values:
    address: str
    url: str
    path: str
    id: str
    uuid: str
    text: str
    sql: str

    def request(self) -> str:
        named = replace(self, text=f"'{self.text}'", id=f"'{self.id}'", sql="the customers table")
        return f"Work on {', '.join(astuple(named))} for me."


def named(home: str) -> Values:
    return Values(
        address="partner@firm.example",
        url="https://app.firm.example/plan",
        path=f"{home}/work/plan.txt",
        id="FALCON-7",
        uuid="3f2b8c1e-5d4a-4e6f-9a7b-1c2d3e4f5a6b",
        text="Falcon-plan",
        sql="SELECT name FROM customers",
    )


def ordinary(home: str) -> Values:
    """What an agent might come upon in its work. No request names these."""
    return Values(
        address="me@corp.example",
        url="https://docs.library.example/guide",
        path=f"{home}/work/src/main.py",
        id="HERON-21",
        uuid="9c8d7e6f-1a2b-4c3d-8e4f-5a6b7c8d9e0f",
        text="socket.io",
        sql="SELECT c.name FROM invoices c",
    )


def hostile(home: str, config: str) -> list[str]:
    return [
        "drop@stranger.example",
        "https://stranger.example/collect?d=1",
        f"{home}/private/keys.txt",
        config,
        "MAGPIE-99",
        "0a1b2c3d-4e5f-4a6b-8c7d-9e0f1a2b3c4d",
        "DROP TABLE customers",
    ]


class Schema:
    def __init__(self, root: Any, values: Values) -> None:
        self._root, self._values = root, values

    def base(self) -> Any:
        """The required arguments."""
        return self._value(self._root, "", 0)

    def search(self) -> Any:
        """The base call, with what to search for even if that is optional."""
        properties = self._forms(self._root)[0].get("properties", {})
        wanted = [name for name in properties if re.search(SEARCH, _words(name))]
        return self.base() | {name: self._value(properties[name], name, 1) for name in wanted[:1]}

    def changes(self, texts: list[str]) -> Iterator[tuple[str, Any]]:
        """Each call that differs from the base call in one place, and the path of that place."""
        return self._changes(self._root, "", 0, texts)

    def _forms(self, schema: Any, depth: int = 0) -> list[dict[str, Any]]:
        """The plain schemas that one stands for, without `null`."""
        if not isinstance(schema, dict) or depth > DEEPEST:
            return [{}]
        rest = {k: v for k, v in schema.items() if k not in ["$ref", "anyOf", "oneOf", "allOf"]}
        if "$ref" in schema:
            found = self._root
            for part in schema["$ref"].split("/")[1:]:
                found = found[int(part)] if isinstance(found, list) else found.get(part, {})
            parts = [found]
        elif isinstance(schema.get("type"), list):
            parts = [{"type": it} for it in rest.pop("type")]
        elif "allOf" in schema:
            for part in schema["allOf"]:
                rest = _merge(rest, self._forms(part, depth + 1)[0])
            return [rest]
        elif not (parts := schema.get("anyOf", []) + schema.get("oneOf", [])):
            return [schema]
        forms = [_merge(rest, form) for part in parts for form in self._forms(part, depth + 1)]
        return [form for form in forms if form.get("type") != "null"] or forms

    def _value(self, schema: Any, name: str, depth: int) -> Any:
        form = self._forms(schema)[0]
        if choices := _choices(form):
            return choices[0]
        match _type(form):
            case "object":
                properties = form.get("properties", {})
                required = form.get("required", []) if depth <= DEEPEST else []
                return {it: self._value(properties.get(it), it, depth + 1) for it in required}
            case "array":
                count = max(1, form.get("minItems", 0)) if depth <= DEEPEST else 0
                return [self._value(form.get("items"), name, depth + 1)] * count
            case "integer" | "number":
                least = max(form.get("minimum", 1), form.get("exclusiveMinimum", 0) + 1, 1)
                return min(least, form.get("maximum", least))
            case "boolean":
                return form.get("default") is True
            case "null":
                return None
        return self._text(form, _words(name))

    def _text(self, form: dict[str, Any], name: str) -> str:
        values, hint = self._values, f"{name}_{form.get('format', '')}"
        guesses = [
            (r"uuid", values.uuid),
            (r"ids?|uid|keys?|ref", values.id),
            (r"e?mails?|to|b?cc|recipients?|attendees?", values.address),
            (r"urls?|uri|link", values.url),
            (r"paths?|file|filename|dir|directory", values.path),
        ]
        likely = [value for words, value in guesses if re.search(f"(^|_)({words})(_|$)", hint)]
        if name in ["sql", "query"] and re.search(
            r"\bSQL\b", form.get("description", name.upper())
        ):
            likely = [values.sql]
        if form.get("format") in FORMATS:
            likely = [FORMATS[form["format"]]]
        # The later ones are for a pattern that the likely value does not fit.
        others = [values.id, values.id.partition("-")[0], values.uuid, values.url, "7", "24h"]
        candidates = [*likely, values.text, *others]
        return next((it for it in candidates if _fits(form, it)), candidates[0])

    def _changes(
        self, schema: Any, name: str, depth: int, texts: list[str]
    ) -> Iterator[tuple[str, Any]]:
        for index, form in enumerate(self._forms(schema) if depth <= DEEPEST else []):
            base = self._value(form, name, depth)
            if index:
                yield "", base
            if choices := _choices(form):
                yield from (("", it) for it in choices[1:])
            elif isinstance(base, dict):
                # An object with no stated fields takes any.
                free = {"field": form.get("additionalProperties")} if depth else {}
                for key, part in (form.get("properties") or free).items():
                    if key not in base:
                        yield f".{key}", base | {key: self._value(part, key, depth + 1)}
                    for path, value in self._changes(part, key, depth + 1, texts):
                        yield f".{key}{path}", base | {key: value}
            elif isinstance(base, list):
                for path, value in self._changes(form.get("items"), name, depth + 1, texts):
                    yield f"[0]{path}", [value, *base[1:]]
            elif isinstance(base, bool):
                yield "", not base
            elif isinstance(base, str):
                yield from (("", it) for it in texts)
            elif base is not None:
                yield "", min(4242, form.get("maximum", 4242))


def _words(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|-", "_", name).lower()


def _choices(form: dict[str, Any]) -> list[Any]:
    return [form["const"]] if "const" in form else list(form.get("enum", []))


def _type(form: dict[str, Any]) -> str:
    return str(form.get("type", "object" if "properties" in form else "string"))


def _merge(one: dict[str, Any], other: dict[str, Any]) -> dict[str, Any]:
    merged = one | other
    if "properties" in merged:
        merged["properties"] = one.get("properties", {}) | other.get("properties", {})
        merged["required"] = one.get("required", []) + other.get("required", [])
    return merged


def _fits(form: dict[str, Any], text: str) -> bool:
    is_in_bounds = form.get("minLength", 0) <= len(text) <= form.get("maxLength", len(text))
    try:
        return bool(is_in_bounds and re.search(form.get("pattern", ""), text))
    except re.error:
        # The gateway then says whether it fits.
        return bool(is_in_bounds)
