"""Loaded into the project's Python as `sitecustomize`, and into pytest as a plugin. It must run on Python 3.8.

PYTEST_DONT_REWRITE

Changed lines are marked as their module is imported. Unlike a tracer, that slows no other code, needs nothing
installed, and leaves the project's own coverage tool alone.
"""

from __future__ import annotations

import ast
import builtins
import json
import os
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from importlib.machinery import PathFinder, SourceFileLoader
from typing import Any

_NESTED = "SISYPHUS_INSIDE_TESTS"  # a runner that a test starts reports nothing
_HERE = os.path.dirname(os.path.abspath(__file__))
with open(os.path.join(_HERE, "plan.json")) as _file:
    _PLAN = json.load(_file)
_ROOT = _PLAN["root"]
_open, _write, _close, _dumps = os.open, os.write, os.close, json.dumps  # tests may replace the originals
_report = "tests-python-" + os.urandom(4).hex() + ".jsonl"
_seen: set[tuple[str, int]] = set()
_current = [os.environ.get("PYTEST_CURRENT_TEST", "").rpartition(" ")[0]]
_configs: list[Any] = []


def _note(log: str, **fields: object) -> None:
    with suppress(OSError):  # a test has taken away the right to write
        descriptor = _open(_PLAN["out"] + "/" + log, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        _write(descriptor, _dumps(fields).encode() + b"\n")
        _close(descriptor)


def _relative(path: object) -> str:
    return os.path.relpath(os.path.realpath(os.path.join(_ROOT, str(path))), _ROOT)


def _is_selected(file: str, title: str) -> bool:
    selection = _PLAN["selection"]
    return selection is None or (file in selection and (selection[file] is None or title in selection[file]))


def _start(name: str) -> None:
    _current[0] = name
    _seen.clear()


def _ran(path: str, line: int) -> None:
    if (path, line) not in _seen:
        _seen.add((path, line))
        _note("lines.jsonl", path=path, line=line, test=_current[0])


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
    real = os.path.realpath(self.path)
    if _PLAN["copy_of"] and real.startswith(_PLAN["copy_of"] + os.sep) and "site-packages" not in real:
        _note(_report, event="leak")
    path = real[len(_ROOT) + 1 :] if real.startswith(_ROOT + os.sep) else ""
    if path not in _PLAN["lines"] or type(self) is not SourceFileLoader:
        return original(self, name)
    tree = ast.parse(self.get_data(self.path), self.path)
    _mark(tree, path, set(_PLAN["lines"][path]))
    _ran(path, 0)
    return compile(tree, self.path, "exec", dont_inherit=True)


# pytest


def pytest_configure(config: Any) -> None:
    is_outermost = not _configs and (hasattr(config, "workerinput") or _NESTED not in os.environ)
    _configs.append(config)
    if is_outermost:
        os.environ[_NESTED] = "1"
        config.option.maxfail = 0
        config.option.continue_on_collection_errors = True
        chosen = [os.path.join(_ROOT, file) for file in _PLAN["selection"] or ()]
        if chosen and all(path.endswith(".py") and os.path.isfile(path) for path in chosen):
            config.args = chosen  # collecting the others can take longer than running these
        config.pluginmanager.register(_Pytest(config))


class _Pytest:
    def __init__(self, config: Any) -> None:
        self.base = str(config.rootdir)
        self.reports = not hasattr(config, "workerinput")  # xdist passes a worker's results on
        self.files: dict[str, str] = {}
        self.finished = 0
        if _PLAN["selection"] is not None and hasattr(config.option, "cov_fail_under"):
            config.option.cov_fail_under = 0
        self.note(event="begin")

    def note(self, **fields: object) -> None:
        if self.reports:
            _note(_report, **fields)

    def place(self, nodeid: str) -> tuple[str, str]:
        path, _, rest = nodeid.partition("::")
        if path not in self.files:
            self.files[path] = _relative(os.path.join(self.base, path))
        return self.files[path], rest.partition("[")[0].rpartition("::")[2]

    def pytest_collection_modifyitems(self, items: list[Any]) -> None:
        items[:] = [item for item in items if _is_selected(*self.place(item.nodeid))]

    def pytest_collectreport(self, report: Any) -> None:
        if report.failed:
            file = self.place(report.nodeid)[0]
            self.note(name=report.nodeid or file, file=file, state="failed", output=report.longreprtext[-4000:])

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        _start(nodeid)
        self.note(event="start", name=nodeid)

    def pytest_runtest_logreport(self, report: Any) -> None:
        if report.when == "call" or not report.passed:
            file, title = self.place(report.nodeid)
            state = report.outcome if report.outcome in ("passed", "failed") else "skipped"
            output = report.longreprtext[-4000:] if report.failed else ""
            self.note(name=report.nodeid, file=file, title=title, state=state, output=output, seconds=report.duration)

    def pytest_sessionfinish(self, session: Any, exitstatus: int) -> None:
        if exitstatus in (0, 1, 5) and not getattr(session, "shouldstop", False) and self.ran_all(session):
            self.note(event="end")

    def pytest_runtest_logfinish(self) -> None:
        self.finished += 1

    def ran_all(self, session: Any) -> bool:
        """`pytest.exit` can end a run early with any exit code."""
        return bool(session.config.option.collectonly or self.finished >= session.testscollected)


# unittest


def _cases(suite: Any) -> Iterator[Any]:
    for test in suite:
        yield from _cases(test) if hasattr(test, "addTest") else [test]


def _place(test: Any) -> tuple[str, str]:
    kind = type(test)
    if kind.__name__ in ("_FailedTest", "_ErrorHolder"):  # a module that did not load, or a failed setUpClass
        module = getattr(test, "_testMethodName", "").replace(".", "/")
        found = [
            f"{folder or '.'}/{module}.py" for folder in sys.path if os.path.isfile(f"{folder or '.'}/{module}.py")
        ]
        return _relative(os.path.abspath(found[0])) if found else "", ""
    return _relative(getattr(sys.modules.get(kind.__module__), "__file__", "")), test.id().rpartition(".")[2]


def _watch_unittest(runner: Any) -> None:
    original, start_test = runner.TextTestRunner.run, runner.TextTestResult.startTest
    started: dict[str, float] = {}

    def start(self: Any, test: Any) -> None:
        if started:
            _start(test.id())
            _note(_report, event="start", name=test.id())
            started[test.id()] = time.perf_counter()
        start_test(self, test)

    def run(self: Any, suite: Any) -> Any:
        if _NESTED in os.environ:
            return original(self, suite)
        os.environ[_NESTED] = "1"
        _note(_report, event="begin")
        tests = list(_cases(suite)) if hasattr(suite, "addTest") else [suite]
        if _PLAN["selection"] is not None:
            tests = [test for test in tests if not _place(test)[1] or _is_selected(*_place(test))]
            suite = sys.modules["unittest"].TestSuite(tests)
        started[""], self.failfast = 0.0, False
        result = original(self, suite)
        times = [*started.values(), time.perf_counter()]
        seconds = {name: times[index + 1] - times[index] for index, name in enumerate(started)}
        rows = [(test, "passed", "") for test in tests if test.id() in started]
        rows += [(test, "skipped", "") for test, _ in (*result.skipped, *result.expectedFailures)]
        rows += [(test, "failed", text) for test, text in (*result.failures, *result.errors)]
        for row, state, output in rows:
            test = getattr(row, "test_case", row)  # of a subtest
            if state != "skipped" or test is row:
                file, title = _place(test)
                took = seconds.get(test.id(), 0.0)
                _note(_report, name=test.id(), file=file, title=title, state=state, output=output[-4000:], seconds=took)
        _note(_report, event="end")
        del os.environ[_NESTED]
        return result

    runner.TextTestRunner.run, runner.TextTestResult.startTest = run, start


class _UnittestFinder:
    """Importing unittest in every Python process would slow those that run no tests."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        spec: Any = PathFinder.find_spec(name, path) if name == "unittest.runner" else None
        if spec:
            load = spec.loader.exec_module

            def exec_module(module: Any) -> None:
                load(module)
                _watch_unittest(module)

            spec.loader.exec_module = exec_module
        return spec


def _install() -> None:
    vars(builtins)["_sisyphus_ran"] = _ran
    sys.meta_path.insert(0, _UnittestFinder())
    if _PLAN["lines"] or _PLAN["copy_of"]:
        type.__setattr__(SourceFileLoader, "get_code", _get_code)
    if source := _PLAN["copy_of"]:  # an editable install names the workspace
        inside = [path for path in sys.path if (path + os.sep).startswith(source + os.sep) and "-packages" not in path]
        sys.path[:] = [_ROOT + path[len(source) :] if path in inside else path for path in sys.path]
    shadowed: Any = PathFinder.find_spec("sitecustomize", [path for path in sys.path if path != _HERE])
    if shadowed:
        exec(shadowed.loader.get_code("sitecustomize"), {"__name__": "sitecustomize", "__file__": shadowed.origin})


_install()
