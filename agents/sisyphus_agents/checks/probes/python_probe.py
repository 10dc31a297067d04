"""Loaded into the project's Python as `sitecustomize`. Like our other scripts, it must run on Python 3.8.

Changed lines are marked as their module is imported. Unlike a tracer, that slows no other code, needs nothing
installed, and leaves the project's own coverage tool alone.
"""

from __future__ import annotations

import ast
import builtins
import os
import sys
from importlib.machinery import PathFinder, SourceFileLoader
from typing import Any

import sisyphus_notes as notes  # type: ignore[import-not-found]

_PLAN = notes.PLAN
_ROOT = notes.ROOT
_CHANGED_NAMES = {os.path.basename(path) for path in _PLAN["lines"]}


def _mark(node: ast.AST, path: str, lines: set[int]) -> None:
    if any("jit" in ast.dump(one) for one in getattr(node, "decorator_list", ())):
        return  # a compiler such as Numba would refuse the marks
    for field, value in ast.iter_fields(node):
        children = [child for child in value if isinstance(child, ast.AST)] if isinstance(value, list) else []
        marked: list[ast.AST] = []
        for child in children:
            _mark(child, path, lines)
            if isinstance(child, ast.stmt) and child.lineno in lines:
                call = ast.parse(f"_sisyphus_ran({path!r}, {child.lineno})").body[0]
                for part in ast.walk(call):
                    ast.copy_location(part, child)
                marked.append(call)
            marked.append(child)
        if len(marked) > len(children):
            setattr(node, field, marked)


def _get_code(self: SourceFileLoader, name: str, original: Any = SourceFileLoader.get_code) -> Any:
    if not _PLAN["copy_of"] and os.path.basename(self.path) not in _CHANGED_NAMES and not os.path.islink(self.path):
        return original(self, name)  # resolving the path of every module would slow each start
    real = os.path.realpath(self.path)
    if _PLAN["copy_of"] and real.startswith(_PLAN["copy_of"] + os.sep) and "site-packages" not in real:
        notes.note(event="leak")
    path = real[len(_ROOT) + 1 :] if real.startswith(_ROOT + os.sep) else ""
    if path not in _PLAN["lines"] or type(self) is not SourceFileLoader:
        return original(self, name)
    tree = ast.parse(self.get_data(self.path), self.path)
    _mark(tree, path, set(_PLAN["lines"][path]))
    notes.note_line(path, 0)
    return compile(tree, self.path, "exec", dont_inherit=True)


class _UnittestFinder:
    """Importing unittest in every Python process would slow those that run no tests."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        spec: Any = PathFinder.find_spec(name, path) if name == "unittest.runner" else None
        if spec:
            load = spec.loader.exec_module

            def exec_module(module: Any) -> None:
                load(module)
                helper: Any = PathFinder.find_spec("sisyphus_unittest", [notes.HERE])
                names: dict[str, Any] = {"__name__": helper.name}
                exec(helper.loader.get_code(helper.name), names)
                names["watch"](module.TextTestRunner)

            spec.loader.exec_module = exec_module
        return spec


def _install() -> None:
    vars(builtins)["_sisyphus_ran"] = notes.note_line
    if notes.NESTED not in os.environ:
        for name in _PLAN["snapshot_variables"]:
            os.environ.pop(name, None)
    sys.meta_path.insert(0, _UnittestFinder())
    if _PLAN["lines"] or _PLAN["copy_of"]:
        type.__setattr__(SourceFileLoader, "get_code", _get_code)
    if source := _PLAN["copy_of"]:  # an editable install names the workspace
        inside = [path for path in sys.path if (path + os.sep).startswith(source + os.sep) and "-packages" not in path]
        sys.path[:] = [_ROOT + path[len(source) :] if path in inside else path for path in sys.path]
    shadowed: Any = PathFinder.find_spec("sitecustomize", [path for path in sys.path if path != notes.HERE])
    if shadowed:
        exec(shadowed.loader.get_code("sitecustomize"), {"__name__": "sitecustomize", "__file__": shadowed.origin})


_install()
