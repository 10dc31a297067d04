"""Listens to unittest's runner, and writes one line for each test."""

from __future__ import annotations

import functools
import os
import sys
import time
from collections.abc import Iterator
from typing import Any

import sisyphus_notes as notes  # type: ignore[import-not-found]

# The lists in which a result keeps the tests that did not simply pass.
_STATES = {
    "failures": "failed",
    "errors": "failed",
    "unexpectedSuccesses": "failed",
    "skipped": "skipped",
    "expectedFailures": "skipped",
}


def watch(runner_class: Any) -> None:
    original = runner_class.run

    def run(runner: Any, suite: Any) -> Any:
        if notes.NESTED in os.environ:
            return original(runner, suite)
        os.environ[notes.NESTED] = "1"
        notes.note(event="begin")
        listener = _Listener()
        make_result = runner._makeResult
        runner._makeResult = lambda: listener.attach(make_result())
        runner.failfast = False
        result = original(runner, _as_planned(suite))
        listener.note_new_faults(0.0)
        notes.note(event="end")
        runner._makeResult = make_result
        os.environ.pop(notes.NESTED, None)
        return result

    runner_class.run = run


def _as_planned(suite: Any) -> Any:
    reorders = notes.PLAN["first"] and "django" not in sys.modules  # Django's database tests need their own order
    if notes.PLAN["selection"] is None and not reorders:
        return suite
    placed = [(test, *_place(test)) for test in _cases(suite)]
    kept = [(test, file) for test, file, title in placed if not title or notes.is_selected(file, title)]
    if reorders:
        kept.sort(key=lambda pair: notes.rank(pair[1]))
    return sys.modules["unittest"].TestSuite(test for test, _ in kept)


class _Listener:
    def __init__(self) -> None:
        self.result: Any = None
        self.noted = dict.fromkeys(_STATES, 0)
        self.began: float | None = None

    def attach(self, result: Any) -> Any:
        self.result = result
        start, stop = result.startTest, result.stopTest

        def start_test(test: Any) -> None:
            self.note_new_faults(0.0)
            notes.enter_test(test.id())
            notes.note(event="start", name=test.id())
            self.began = time.perf_counter()
            start(test)
            notes.limit_time(True)

        def stop_test(test: Any) -> None:
            notes.limit_time(False)
            stop(test)
            seconds = time.perf_counter() - self.began if self.began else 0.0
            if not self.note_new_faults(seconds):
                _note(test, "passed", "", seconds)

        result.startTest, result.stopTest = start_test, stop_test
        return result

    def note_new_faults(self, seconds: float) -> bool:
        """Write down what has failed or been skipped since the last call, and say whether there was any."""
        has_any = False
        for name, state in _STATES.items():
            rows = getattr(self.result, name, [])
            for row in rows[self.noted[name] :]:
                case, output = row if isinstance(row, tuple) else (row, "It passed, and was expected to fail.")
                test = getattr(case, "test_case", case)  # a subtest speaks for its test only by failing
                if state == "failed" or test is case:
                    _note(test, state, output, seconds, is_xfail=name == "expectedFailures")
                    has_any = True
            self.noted[name] = len(rows)
        return has_any


def _note(test: Any, state: str, output: str, seconds: float, is_xfail: bool = False) -> None:
    file, title = _place(test)
    output = output[-4000:] if state == "failed" else ""
    notes.note(name=test.id(), file=file, title=title, state=state, output=output, seconds=seconds, is_xfail=is_xfail)


def _cases(suite: Any) -> Iterator[Any]:
    if not hasattr(suite, "addTest"):
        yield suite
        return
    for test in suite:
        yield from _cases(test)


def _place(test: Any) -> tuple[str, str]:
    """Return a test's file and its title. A module that did not load, or a failed setUpClass, has no title."""
    kind = type(test)
    if kind.__name__ not in ("_FailedTest", "_ErrorHolder"):
        return _file_of(kind.__module__), test.id().rpartition(".")[2]
    module = getattr(test, "_testMethodName", "").replace(".", "/")
    for folder in sys.path:
        if os.path.isfile(path := f"{folder or '.'}/{module}.py"):
            return notes.relative(os.path.abspath(path)), ""
    return "", ""


@functools.lru_cache(maxsize=None)
def _file_of(module: str) -> str:
    return str(notes.relative(getattr(sys.modules.get(module), "__file__", "")))
