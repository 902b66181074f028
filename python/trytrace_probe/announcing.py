"""Has each of the user's functions raise an audit event as it starts, for injection before 3.12.

TensorFlow calls a `py_function` on a thread of its own, where no trace function is set. An audit
hook runs in every thread, so the event lets `tracing` take that thread in just in time.
"""

from __future__ import annotations

import importlib.machinery
import types

TYPE_CHECKING = False  # Importing `typing` would add to the start of every interpreter.
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


def compile_announcing(source: bytes, file: str) -> types.CodeType:
    import ast

    def announcement(place: ast.AST) -> Any:
        # Reading `__code__` is an audit event, and this needs no name that the program could bind.
        reading = ast.parse("(lambda: 0).__code__", mode="eval").body
        for part in ast.walk(reading):
            ast.copy_location(part, place)
        return reading

    tree = ast.parse(source, file)
    for node in list(ast.walk(tree)):
        if isinstance(node, ast.Lambda):
            both = ast.BoolOp(ast.And(), [announcement(node.body), node.body])
            node.body = ast.copy_location(both, node.body)
        elif isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef)):
            at = int(ast.get_docstring(node) is not None)
            declarations = (ast.Global, ast.Nonlocal)
            runs = [line for line in node.body[at:] if not isinstance(line, declarations)]
            first = (runs or node.body)[0]
            node.body.insert(at, ast.copy_location(ast.Expr(announcement(first)), first))
    return compile(tree, file, "exec", dont_inherit=True)


def announce_imports(is_wanted: Callable[[str], bool]) -> None:
    """Compiles the user's modules in the same way, and keeps that code out of `__pycache__`."""
    get_code = importlib.machinery.SourceFileLoader.get_code

    def announcing(loader: Any, name: str) -> types.CodeType | None:
        if is_wanted(loader.path):
            return compile_announcing(loader.get_data(loader.path), loader.path)
        return get_code(loader, name)

    importlib.machinery.SourceFileLoader.get_code = announcing  # type: ignore[assignment]
