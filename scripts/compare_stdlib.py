"""Compares `origin::PythonSource` with CPython on every file of a standard library.

Run it with the interpreter whose library is to be compared:

    python3.13 scripts/compare_stdlib.py

It asks `ast`, `tokenize` and the compiler about each file, writes their answers in the shapes of
tests/corpus/origin-syntax.jsonl and origin-scopes.jsonl, and runs the same tests on those.
"""

from __future__ import annotations

import ast
import dis
import io
import json
import os
import re
import subprocess
import sys
import sysconfig
import tempfile
import tokenize
import unicodedata
import warnings
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from types import CodeType

TESTS = [
    "python::the_corpus_is_exact",
    "python::no_name_that_cpython_gives_is_missing",
    "map::code_maps_onto_what_cpython_prints_for_it",
]


def statements(node: ast.AST, function: str | None) -> Iterator[tuple[int, int, str | None]]:
    """The line and column of each statement, with the innermost `def` that it is or is in."""
    if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef)):
        function = node.name
    if isinstance(node, ast.stmt):
        yield node.lineno, node.col_offset, function
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.expr):
            yield from statements(child, function)


def names_by_line(code: CodeType) -> Iterator[tuple[int, str]]:
    yield from ((line, code.co_name) for _, line in dis.findlinestarts(code) if line)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from names_by_line(constant)


def describe(source: str, totals: Counter[str]) -> dict[str, object]:
    tree = ast.parse(source)
    names = set(names_by_line(compile(source, "<file>", "exec", dont_inherit=True)))
    tokens = list(tokenize.generate_tokens(io.StringIO(source).readline))
    lines = source.split("\n")

    comments = {t.start[0]: t.string[1:].strip() for t in tokens if t.type == tokenize.COMMENT}
    rows: dict[int, dict[str, object]] = {}
    for line, column, function in sorted(statements(tree, None), key=lambda found: found[:2]):
        text = {"source": lines[line - 1], "comment": comments.get(line)}
        rows.setdefault(line, {"line": line, "column": column, "function": function, **text})
    scopes: list[list[str]] = [[] for _ in lines]
    for line, name in names:
        scopes[line - 1].append(name)

    # trytrace keeps names and `\N{...}` as they are written, and `ast.unparse` does not.
    words = (token.string for token in tokens if token.type == tokenize.NAME)
    is_respelled = re.search(r"\\N\{", source) or any(
        not unicodedata.is_normalized("NFKC", word) for word in words
    )
    totals.update(files=1, rows=len(rows), names=len(names), reprints=int(not is_respelled))
    unparsed = None if is_respelled else ast.unparse(tree)
    return {"source": source, "lines": list(rows.values()), "scopes": scopes, "unparsed": unparsed}


def main() -> int:
    warnings.simplefilter("ignore")
    library = Path(sysconfig.get_path("stdlib"))
    totals: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as folder:
        records = Path(folder, "origin-syntax.jsonl")
        with records.open("w") as out:
            for path in sorted(library.rglob("*.py")):
                if "site-packages" in path.parts:
                    continue
                try:
                    with tokenize.open(path) as file:
                        record = describe(file.read(), totals)
                except (SyntaxError, UnicodeError):
                    # CPython's own tests include files that are invalid on purpose.
                    continue
                print(json.dumps({"id": str(path.relative_to(library)), **record}), file=out)
        os.link(records, records.with_name("origin-scopes.jsonl"))
        print(sys.version.split()[0], dict(totals), flush=True)
        command = ["cargo", "test", "--test", "origin", "--", "--exact", *TESTS]
        environment = {**os.environ, "ORIGIN_CORPUS": folder}
        return subprocess.call(command, cwd=Path(__file__).parent.parent, env=environment)


if __name__ == "__main__":
    sys.exit(main())
