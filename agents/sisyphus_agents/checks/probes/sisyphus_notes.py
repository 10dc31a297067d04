"""What our Python scripts share: the plan, and the files in which they write down what happens."""

from __future__ import annotations

import json
import marshal
import os
import sys
from _imp import source_hash  # `hashlib` would slow the start of every process
from contextlib import suppress

TYPE_CHECKING = False  # and so would `typing`
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

NESTED = "SISYPHUS_INSIDE_TESTS"  # a runner that a test starts reports nothing
HERE = os.path.dirname(os.path.abspath(__file__))
with open(os.path.join(HERE, "plan.json")) as _file:
    PLAN = json.load(_file)
ROOT: str = PLAN["root"]

_open, _write, _close, _dumps = os.open, os.write, os.close, json.dumps  # tests may replace the originals
_open_file, _replace = open, os.replace
_report = "tests-python-" + os.urandom(4).hex() + ".jsonl"
_ranks = {file: rank for rank, file in enumerate(PLAN["first"])}
_lines_noted: set[tuple[str, int]] = set()
_current_test = os.environ.get("PYTEST_CURRENT_TEST", "").rpartition(" ")[0]


def _append(file: str, fields: dict[str, object]) -> None:
    with suppress(OSError):  # a test has taken away the right to write
        descriptor = _open(PLAN["out"] + "/" + file, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        _write(descriptor, _dumps(fields).encode() + b"\n")
        _close(descriptor)


def note(**fields: object) -> None:
    """Write down an event, or a test's result."""
    _append(_report, fields)
    if fields.get("state") == "failed":
        _append("failures.jsonl", fields)


def note_line(path: str, line: int) -> None:
    if (path, line) not in _lines_noted:
        _lines_noted.add((path, line))
        _append("lines.jsonl", {"path": path, "line": line, "test": _current_test})


def enter_test(name: str) -> None:
    global _current_test
    _current_test = name
    _lines_noted.clear()


def compiled_once(name: str, source: bytes, compile_it: Callable[[], Any]) -> Any:
    """Return the code of a source. The first process of a run that needs it compiles it for the others."""
    key = source_hash(0, ascii((name, sys.version, sys.flags.optimize)).encode() + source).hex()
    file = f"{PLAN['out']}/code-{key}"
    with suppress(OSError), _open_file(file, "rb") as kept:
        return marshal.loads(kept.read())
    code = compile_it()
    with suppress(OSError):
        draft = f"{file}-{os.getpid()}"
        with _open_file(draft, "wb") as kept:
            kept.write(marshal.dumps(code))
        _replace(draft, file)
    return code


def relative(path: object) -> str:
    return os.path.relpath(os.path.realpath(os.path.join(ROOT, str(path))), ROOT)


def is_selected(file: str, title: str) -> bool:
    selection = PLAN["selection"]
    return selection is None or (file in selection and (selection[file] is None or title in selection[file]))


def rank(file: str) -> int:
    """Return a test file's place in the order to run in. All that the plan does not name share the last."""
    return _ranks.get(file, len(_ranks))


class TookTooLong(BaseException):
    """It is no Exception, so that the code under test does not catch it."""


def _interrupt(*_: Any) -> None:
    raise TookTooLong(f"The test was stopped after {PLAN['test_seconds']:g} s.")


def limit_time(is_on: bool) -> None:
    """Start or stop the clock of one test, if the plan has a limit. A project's own alarm takes its place."""
    if not PLAN["test_seconds"]:
        return
    import signal

    with suppress(ValueError):  # tests run in a thread
        if is_on and signal.getsignal(signal.SIGALRM) in (signal.SIG_DFL, _interrupt):
            signal.signal(signal.SIGALRM, _interrupt)
            signal.setitimer(signal.ITIMER_REAL, PLAN["test_seconds"], PLAN["test_seconds"])
        elif not is_on and signal.getsignal(signal.SIGALRM) is _interrupt:
            signal.setitimer(signal.ITIMER_REAL, 0)
