"""Fails if the imports of a crate's folders run in a circle, and shows that circle.

A file at the top of a crate counts as a folder of its own. A name that is re-exported counts where
it is defined.
"""

import graphlib
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

Name = tuple[str, ...]

NOT_CODE = re.compile(
    r'//[^\n]*|(?<!\w)b?r(#*)".*?"\1|\'(?:\\.|[^\'\\])\'|"(?:\\.|[^"\\])*"', re.DOTALL
)
TESTS = re.compile(r"#\[(?:test|cfg\(test\))\]\s*(?:mod \w+ \{|(?:#\[.*\]\s*)*fn )")
USE = re.compile(r"(pub(?:\([\w: ]+\))? )?\buse ([^;]+);")
PATH = re.compile(r"(?<![\w:])\w+(?:::\w+)+")
RENAMED = re.compile(r'#\[path = "(\w+)/mod.rs"\]\s*mod (\w+);')


def expand(tree: str) -> Iterator[tuple[Name, str]]:
    """Each path of a `use`, with the name that it gets."""
    stack: list[Name] = [()]
    path: Name = ()
    alias = None
    for token in [*re.findall(r"as \w+|\w+|[{},*]", tree), ","]:
        if token == "{":
            stack.append(stack[-1] + path)
            path = ()
        elif token in ",}":
            if path:
                whole = stack[-1] + (() if path == ("self",) else path)
                yield whole, alias or whole[-1]
            path, alias = (), None
            if token == "}":
                stack.pop()
        elif token.startswith("as "):
            alias = token[3:]
        else:
            path += (token,)


class Crate:
    def __init__(self, source: Path) -> None:
        self.source = source
        self.files: dict[Name, Path] = {}
        self.names: dict[Name, dict[str, Name]] = defaultdict(dict)
        self.imports: dict[Name, list[Name]] = defaultdict(list)
        self.renamed: dict[Name, Name] = {}
        for file in sorted(source.rglob("*.rs")):
            if file.stem in ("tests", "fuzz"):
                continue
            parts = file.relative_to(source).with_suffix("").parts
            module = parts[:-1] if file.stem == "mod" or parts in (("lib",), ("main",)) else parts
            self.files[module] = file
            text = file.read_text()
            self.renamed |= {
                (*module, name): (*module, folder) for folder, name in RENAMED.findall(text)
            }
            code = TESTS.split(NOT_CODE.sub("", text))[0]
            rest = USE.sub("", code)
            for visibility, tree in USE.findall(code):
                for path, name in expand(tree):
                    self.names[module][name] = path
                    if not visibility or re.search(rf"\b{re.escape(name)}\b", rest):
                        self.imports[module].append(path)
            self.imports[module] += [tuple(path.split("::")) for path in PATH.findall(rest)]

    def resolve(self, module: Name, path: Name, seen: tuple[Name, ...] = ()) -> Name | None:
        """The module that defines `path`, as read in `module`. `None` for another crate's."""
        for index, step in enumerate(path):
            child = self.renamed.get((*module, step), (*module, step))
            if step == "crate":
                module = ()
            elif step == "super":
                module = module[:-1]
            elif child in self.files:
                module = child
            elif (origin := self.names[module].get(step)) and (*module, step) not in seen:
                return self.resolve(module, origin + path[index + 1 :], (*seen, (*module, step)))
            elif step != "self":
                return module if index else None
        return module

    def folder(self, module: Name) -> str:
        is_folder = self.files[module].stem == "mod" or any(
            len(other) > len(module) and other[: len(module)] == module for other in self.files
        )
        return "/".join(module if is_folder or len(module) == 1 else module[:-1])

    def circle(self) -> list[str]:
        """The imports along one circle."""
        edges: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
        for module, paths in self.imports.items():
            for path in paths:
                target = self.resolve(module, path)
                if target is not None and self.folder(target) != self.folder(module):
                    edges[self.folder(module)][self.folder(target)].add(
                        f"{self.files[module]}: {'::'.join(path)}"
                    )
        try:
            graphlib.TopologicalSorter(edges).prepare()
        except graphlib.CycleError as error:
            folders = error.args[1][::-1]
            return [
                line
                for one, other in zip(folders, folders[1:], strict=False)
                for line in (
                    f"{one or '.'} imports {other or '.'}:",
                    *(f"  {it}" for it in sorted(edges[one][other])[:8]),
                )
            ]
        return []


def main() -> int:
    crates = [Path(name) for name in sys.argv[1:]] or sorted(Path("crates").iterdir())
    circles = [circle for crate in crates if (circle := Crate(crate / "src").circle())]
    for circle in circles:
        print("error: imports run in a circle", *circle, sep="\n")
    return 1 if circles else 0


if __name__ == "__main__":
    sys.exit(main())
