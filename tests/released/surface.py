"""Lists what programs can rely on, a name a line: `surface.py BINARY SCHEMA OPENAPI`.

Run it at a release, with that release's Python package on the path.
"""

import dataclasses
import inspect
import json
import re
import subprocess
import sys
from pathlib import Path

import sluicegate


def commands(binary, words=()):
    text = subprocess.check_output([binary, *words, "-h"], env={}, text=True)
    name = " ".join(["command", *words])
    yield name
    for flags in re.findall(r"^ +((?:-\w, )?--[\w-]+)", text, re.MULTILINE):
        yield from (f"{name} {flag}" for flag in flags.split(", "))
    listed = text.partition("\nCommands:\n")[2].partition("\n\n")[0]
    for word in re.findall(r"^  (\w[\w-]*)", listed, re.MULTILINE):
        if word != "help":
            yield from commands(binary, (*words, word))


def fields(document, schema, name, seen=()):
    """Each property that a JSON schema names, by its path."""
    if not isinstance(schema, dict):
        return
    if (reference := schema.get("$ref")) and reference not in seen:
        target = document
        for step in reference.split("/")[1:]:
            target = target[step]
        yield from fields(document, target, name, (*seen, reference))
    for key, inner in schema.get("properties", {}).items():
        yield f"{name}.{key}"
        yield from fields(document, inner, f"{name}.{key}", seen)
    for key in ["additionalProperties", "items"]:
        yield from fields(document, schema.get(key), f"{name}.*", seen)
    for key in ["allOf", "anyOf", "oneOf"]:
        for inner in schema.get(key, []):
            yield from fields(document, inner, name, seen)


def routes(openapi):
    for path, operations in openapi["paths"].items():
        for method in operations.keys() & {"get", "post"}:
            name = f"route {method.upper()} {path}"
            yield name
            body = operations[method].get("requestBody", {}).get("content", {})
            yield from fields(openapi, body.get("application/json", {}).get("schema"), f"{name} $")


def python_names(name, thing):
    yield f"python {name}"
    if inspect.isfunction(thing):
        parameters = inspect.signature(thing).parameters
        yield from (f"python {name}({each})" for each in parameters if each != "self")
    elif inspect.isclass(thing):
        if dataclasses.is_dataclass(thing):
            yield from (f"python {name}.{each.name}" for each in dataclasses.fields(thing))
        for member, inner in inspect.getmembers(thing):
            is_own = inspect.isfunction(inner) or isinstance(inner, property)
            if is_own and (member == "__init__" or not member.startswith("_")):
                yield from python_names(f"{name}.{member}", inner)


def surface(binary, schema, openapi):
    names = {*commands(binary), *fields(schema, schema, "config $"), *routes(openapi)}
    for name in sluicegate.__all__:
        names.update(python_names(name, getattr(sluicegate, name)))
    return names


if __name__ == "__main__":
    documents = (json.loads(Path(file).read_text()) for file in sys.argv[2:])
    print(*sorted(surface(sys.argv[1], *documents)), sep="\n")
