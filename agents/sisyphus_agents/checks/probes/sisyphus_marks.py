"""Compiles a changed file with a call before each changed statement, which notes that the statement ran."""

from __future__ import annotations

import ast
from types import CodeType


def compile_with_marks(source: bytes, file: str, path: str, lines: list[int]) -> CodeType:
    """`file` is where Python found it, and `path` is its name in the project."""
    tree = ast.parse(source, file)
    _mark(tree, path, set(lines))
    return compile(tree, file, "exec", dont_inherit=True)


def _mark(node: ast.AST, path: str, lines: set[int]) -> None:
    if any("jit" in ast.dump(decorator) for decorator in getattr(node, "decorator_list", ())):
        return  # a compiler such as Numba would refuse the marks
    for field in ("body", "orelse", "finalbody", "handlers", "cases"):
        marked: list[ast.AST] = []
        for child in getattr(node, field, ()):
            _mark(child, path, lines)
            if isinstance(child, ast.stmt) and child.lineno in lines:
                marked.append(_call_before(child, path))
            marked.append(child)
        if marked:
            setattr(node, field, marked)


def _call_before(statement: ast.stmt, path: str) -> ast.stmt:
    call = ast.parse(f"_sisyphus_ran({path!r}, {statement.lineno})").body[0]
    for part in ast.walk(call):
        ast.copy_location(part, statement)
    return call
