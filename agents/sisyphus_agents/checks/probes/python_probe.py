"""Loaded into the project's Python as `sitecustomize`. Like our other scripts, it must run on Python 3.8.

Changed lines are marked as their module is imported. Unlike a tracer, that slows no other code, needs nothing
installed, and leaves the project's own coverage tool alone.
"""

from __future__ import annotations

import builtins
import os
import sys
from importlib.machinery import PathFinder, SourceFileLoader

import sisyphus_notes as notes  # type: ignore[import-not-found]

TYPE_CHECKING = False  # importing `typing` would slow the start of every process
if TYPE_CHECKING:
    from typing import Any

_PLAN = notes.PLAN
_ROOT = notes.ROOT
_CHANGED_NAMES = {os.path.basename(path) for path in _PLAN["lines"]}


def _own_module(name: str) -> Any:
    """Load one of our scripts by its place, since a test may have emptied the search path."""
    if name not in sys.modules:
        spec: Any = PathFinder.find_spec(name, [notes.HERE])
        module = type(sys)(name)
        exec(spec.loader.get_code(name), vars(module))
        sys.modules[name] = module
    return sys.modules[name]


def _get_code(self: SourceFileLoader, name: str, original: Any = SourceFileLoader.get_code) -> Any:
    if not _PLAN["copy_of"] and os.path.basename(self.path) not in _CHANGED_NAMES and not os.path.islink(self.path):
        return original(self, name)  # resolving the path of every module would slow each start
    real = os.path.realpath(self.path)
    if _PLAN["copy_of"] and real.startswith(_PLAN["copy_of"] + os.sep) and "site-packages" not in real:
        notes.note(event="leak")
    path = real[len(_ROOT) + 1 :] if real.startswith(_ROOT + os.sep) else ""
    if path not in _PLAN["lines"] or type(self) is not SourceFileLoader:
        return original(self, name)
    source = self.get_data(self.path)

    def with_marks() -> Any:
        return _own_module("sisyphus_marks").compile_with_marks(source, self.path, path, _PLAN["lines"][path])

    code = notes.compiled_once(f"marked {self.path}", source, with_marks)
    notes.note_line(path, 0)
    return code


def _source_to_code(self: SourceFileLoader, source: Any, path: Any, *rest: Any, **options: Any) -> Any:
    """Python calls this where a file has no bytecode. A copy writes none, so each process would compile it anew."""

    def compile_it() -> Any:
        return super(SourceFileLoader, self).source_to_code(source, path, *rest, **options)

    is_plain_import = type(self) is SourceFileLoader and isinstance(source, bytes) and not options
    if is_plain_import and str(path).startswith(_ROOT + os.sep):
        return notes.compiled_once(str(path), source, compile_it)
    return compile_it()


def _watch_unittest(runner_module: Any) -> None:
    _own_module("sisyphus_unittest").watch(runner_module.TextTestRunner)


def _watch_pytest(config_module: Any) -> None:
    """Make our plugin one of pytest's own.

    An entry point is passed over where a project loads only the plugins that it names. PYTEST_PLUGINS would be
    inherited by a pytest that cannot import the plugin, and stop it.
    """
    config_module.default_plugins += ("sisyphus_pytest",)


_WATCHERS = {"unittest.runner": _watch_unittest, "_pytest.config": _watch_pytest}


class _RunnerFinder:
    """Waits for a runner to be imported, since importing it here would slow the processes that run no tests."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        spec: Any = PathFinder.find_spec(name, path) if name in _WATCHERS else None
        if spec:
            load = spec.loader.exec_module

            def exec_module(module: Any) -> None:
                load(module)
                _WATCHERS[name](module)

            spec.loader.exec_module = exec_module
        return spec


def _search_the_copy(workspace: str) -> None:
    """An editable install names the workspace."""
    for index, path in enumerate(sys.path):
        if (path + os.sep).startswith(workspace + os.sep) and "-packages" not in path:
            sys.path[index] = _ROOT + path[len(workspace) :]


def _run_shadowed_sitecustomize() -> None:
    spec: Any = PathFinder.find_spec("sitecustomize", [path for path in sys.path if path != notes.HERE])
    if spec:
        exec(spec.loader.get_code("sitecustomize"), {"__name__": "sitecustomize", "__file__": spec.origin})


def _install() -> None:
    vars(builtins)["_sisyphus_ran"] = notes.note_line
    if notes.NESTED not in os.environ:
        for name in _PLAN["snapshot_variables"]:
            os.environ.pop(name, None)
    sys.meta_path.insert(0, _RunnerFinder())
    if _PLAN["lines"] or _PLAN["copy_of"]:
        type.__setattr__(SourceFileLoader, "get_code", _get_code)
    if sys.dont_write_bytecode:
        type.__setattr__(SourceFileLoader, "source_to_code", _source_to_code)
    if _PLAN["copy_of"]:
        _search_the_copy(_PLAN["copy_of"])
    _run_shadowed_sitecustomize()


_install()
