"""Fails if top-level modules of a crate import each other in a cycle, or one connector imports another.

Cargo already refuses cycles between crates. Usage: check_modules.py [CRATE_FOLDER...]
"""

import re
import sys
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from pathlib import Path

COMMENT_OR_LITERAL = re.compile(r"""//[^\n]*|r(#+)".*?"\1|'(?:\\.|[^\\'])'|"(?:\\.|[^"\\])*\"""", re.DOTALL)
TOKEN = re.compile(r"\w+|[{},]|::|\S")
# The top-level modules of this crate must not import each other at all.
CONNECTORS = "flyball-connectors"


def read_code(path: Path) -> str:
    return COMMENT_OR_LITERAL.sub(" ", path.read_text())


def first_segments(text: str) -> Iterator[str]:
    """The first name of each path in `text`, which starts with a path or a `{…}` group of them."""
    depth = 0
    starts_path = True
    for match in TOKEN.finditer(text):
        token = match.group()
        if token == "{":
            depth += 1
        elif token == "}":
            depth -= 1
        elif token == "," and depth == 1:
            starts_path = True
        elif starts_path:
            starts_path = False
            yield token
        if depth == 0:
            return


def owners(root_file: Path) -> dict[str, str]:
    """The top-level module behind each name that the crate's root declares or re-exports."""
    code = read_code(root_file)
    # A macro may declare them, so the files count too.
    files = {path.stem for path in root_file.parent.iterdir()} - {"lib", "main"}
    modules = files | set(re.findall(r"\bmod (\w+);", code))
    owner = {module: module for module in modules}
    for module, names in re.findall(r"\buse (?:crate::|self::)?(\w+)::([^;]+);", code):
        if module in modules:
            for name in re.findall(r"(\w+)\s*(?:[,}]|$)", names):
                owner.setdefault(name, module)
    return owner


def imports(source: Path) -> dict[str, dict[str, Path]]:
    """For each top-level module, the others that it uses, each with a file that does so."""
    owner = owners(source / "lib.rs")
    graph: dict[str, dict[str, Path]] = {}
    for path in sorted(source.rglob("*.rs")):
        parts = path.relative_to(source).with_suffix("").parts
        module = parts[0]
        if owner.get(module) != module:
            continue
        depth = len(parts) - (parts[-1] == "mod")
        # An inline module, such as that of a file's tests, has one more `super` to the root.
        code = read_code(path).split("mod tests {")[0]
        to_root = re.compile(rf"\bcrate::|(?<!::)\b(?:super::){{{depth}}}(?!super)")
        for match in to_root.finditer(code):
            for name in first_segments(code[match.end() :]):
                if owner.get(name, module) != module:
                    graph.setdefault(module, {}).setdefault(owner[name], path)
    return graph


def problems(crate: Path) -> Iterator[str]:
    graph = imports(crate / "src")
    if crate.name == CONNECTORS:
        for module, used in graph.items():
            for other, path in used.items():
                yield f"{path}: the connector `{module}` uses `{other}`"
    while True:
        try:
            TopologicalSorter(graph).prepare()
            return
        except CycleError as error:
            cycle = error.args[1][::-1]
        edges = [f"{user} uses {used} in {graph[user][used]}" for user, used in pairwise(cycle)]
        yield f"{crate.name} has a cycle: " + "; ".join(edges)
        del graph[cycle[0]][cycle[1]]


def main() -> int:
    crates = [Path(folder) for folder in sys.argv[1:]] or sorted(Path("crates").iterdir())
    found = [problem for crate in crates for problem in problems(crate)]
    print("\n".join(found) or f"no cycles between the modules of {len(crates)} crates")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
