"""Makes faults in a framework's traceback code, and puts one into the running interpreter.

This module runs under the framework's interpreter. Importing it after the framework finds the
functions to patch, once, so that each fork can apply its fault in a few milliseconds. No file of
the framework's is changed.
"""

import ast
import gc
import sys
import types
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

AUTOGRAPH = "tensorflow.python.autograph"
# For each framework, its modules of traceback code. A module that also does other work lists the
# functions and classes that count.
TARGETS: dict[str, dict[str, list[str]]] = {
    "jax": {"jax._src.traceback_util": []},
    "tensorflow": {
        "tensorflow.python.util.traceback_utils": [],
        f"{AUTOGRAPH}.pyct.error_utils": [],
        f"{AUTOGRAPH}.pyct.origin_info": [],
        f"{AUTOGRAPH}.impl.api": ["_ErrorMetadata", "_attach_error_metadata"],
        "tensorflow.python.eager.polymorphic_function.autograph_util": ["autograph_handler"],
    },
    "keras": {
        "keras.src.utils.traceback_utils": [],
        "keras.src.ops.operation": ["__call__"],
    },
}


@dataclass
class Fault:
    """Puts `new` in the place of `old`, which is a node of the module's tree."""

    file: str
    old: ast.stmt | ast.expr
    new: ast.stmt | ast.expr
    change: str

    @property
    def name(self) -> str:
        text = ast.unparse(self.old).splitlines()[0][:60]
        place = f"{Path(self.file).name}:{self.old.lineno}:{self.old.col_offset}"
        return f"{place} {self.change} `{text}`"


def changes(node: ast.AST) -> Iterator[tuple[ast.stmt | ast.expr, ast.stmt | ast.expr, str]]:
    """The faults that start at one node of a function's body."""
    is_docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    if isinstance(node, ast.stmt) and not is_docstring:
        # Under `if False`, the statement's names stay in the closure, whose shape cannot change.
        yield node, ast.If(ast.Constant(False), [node], []), "drop"
    if isinstance(node, ast.If | ast.IfExp | ast.While):
        yield node.test, ast.UnaryOp(ast.Not(), node.test), "negate"
    if isinstance(node, ast.Subscript):
        index = node.slice
        for part in [index.lower, index.upper] if isinstance(index, ast.Slice) else [index]:
            if part is not None and ast.unparse(part).lstrip("-").isdigit():
                yield part, ast.BinOp(part, ast.Add(), ast.Constant(1)), "add 1 to"
                yield part, ast.BinOp(part, ast.Sub(), ast.Constant(1)), "take 1 from"


def faults_in(file: str, scopes: list[str]) -> Iterator[Fault]:
    def visit(node: ast.AST, is_chosen: bool, is_in_function: bool) -> Iterator[Fault]:
        if is_chosen and is_in_function:
            yield from (Fault(file, *change) for change in changes(node))
        is_chosen |= getattr(node, "name", None) in scopes
        for child in ast.iter_child_nodes(node):
            is_body = isinstance(node, ast.FunctionDef) and child in node.body
            yield from visit(child, is_chosen, is_in_function or is_body)

    return visit(TREES[file], not scopes, False)


def codes_in(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from codes_in(constant)


def apply(name: str) -> None:
    """Gives every function around the fault the code that has it. This works once in a process."""
    fault = BY_NAME[name]

    class Swap(ast.NodeTransformer):
        def visit(self, node: ast.AST) -> ast.AST:
            if node is fault.old:
                return ast.copy_location(fault.new, node)
            return self.generic_visit(node)

    tree = TREES[fault.file]
    before = set(codes_in(compile(tree, fault.file, "exec")))
    ast.fix_missing_locations(Swap().visit(tree))
    for code in set(codes_in(compile(tree, fault.file, "exec"))) - before:
        for function in FUNCTIONS.get((fault.file, code.co_name, code.co_firstlineno), []):
            function.__code__ = code


def live_functions() -> dict[tuple[str, str, int], list[types.FunctionType]]:
    """A decorator such as `filter_traceback` has made thousands of functions from one code."""
    found: dict[tuple[str, str, int], list[types.FunctionType]] = {}
    for item in gc.get_objects():
        if type(item) is types.FunctionType and (code := item.__code__).co_filename in TREES:
            found.setdefault((code.co_filename, code.co_name, code.co_firstlineno), []).append(item)
    return found


# Importing TensorFlow also imports Keras, and the other way round, so this covers both.
LOADED = [
    (framework, str(sys.modules[module].__file__), scopes)
    for framework, modules in TARGETS.items()
    for module, scopes in modules.items()
    if module in sys.modules
]
TREES = {file: ast.parse(Path(file).read_text()) for _, file, _ in LOADED}
FUNCTIONS = live_functions()
BY_NAME = {
    f"{framework} {fault.name}": fault
    for framework, file, scopes in LOADED
    for fault in faults_in(file, scopes)
}
