"""A pytest plugin that makes a run whole and unchanged, and writes one line for each test.

PYTEST_DONT_REWRITE
"""

from __future__ import annotations

import linecache
import os
import re
import time
import zlib
from collections.abc import Generator, Iterator
from itertools import count, takewhile
from typing import Any

import pytest
import sisyphus_notes as notes  # type: ignore[import-not-found]

# The names under which pytest and its plugins keep these options.
_PICKS_TESTS = re.compile(r"lf|failedfirst|newfirst|stepwise\w*|testmon\w*|picked|looponfail")
_REWRITES_SNAPSHOTS = re.compile(
    r"(?=.*(update|regen|overwrite|rewrite|accept|record))(?=.*(snap|golden|expect|baseline)).*"
    r"|force_regen|regen_all|regtest_reset|accept|bless"
)
_configs: list[Any] = []


def _is_outermost(config: Any) -> bool:
    return not _configs and (hasattr(config, "workerinput") or notes.NESTED not in os.environ)


def pytest_cmdline_main(config: Any) -> None:
    """This comes after the options are read, wherever they were given, and before any plugin acts on them."""
    if not _is_outermost(config):
        return
    options = vars(config.option)
    for name, value in options.items():
        if (value and _PICKS_TESTS.fullmatch(name)) or (value is True and _REWRITES_SNAPSHOTS.fullmatch(name)):
            options[name] = False
    if re.search("create|fix|update|trim|review", options.get("inline_snapshot") or ""):
        options["inline_snapshot"] = "disable"
    options["maxfail"] = 0
    options["continue_on_collection_errors"] = True


def pytest_configure(config: Any) -> None:
    is_outermost = _is_outermost(config)
    _configs.append(config)
    if not is_outermost:
        return
    os.environ[notes.NESTED] = "1"
    config.pluginmanager.register(_Reporter(config))
    if notes.PLAN["selection"] is not None:
        config.pluginmanager.register(_SelectedFiles(notes.PLAN["selection"]))
    if notes.PLAN["test_seconds"]:
        config.pluginmanager.register(_TimeLimit())
    if hasattr(config.option, "cov_fail_under") and notes.PLAN["selection"] is not None:
        config.option.cov_fail_under = 0


class _SelectedFiles:
    """Collecting the other files can take longer than running these. What the project leaves out stays out."""

    def __init__(self, files: list[str]) -> None:
        self.wanted = {file[: slash.start()] for file in files for slash in re.finditer("/|$", file)}

    def ignores(self, path: object) -> bool | None:
        name = notes.relative(path)
        is_needed = name in self.wanted or name == "." or name.endswith("__init__.py")
        return None if is_needed else True

    if hasattr(pytest, "Stash"):  # from version 7 on; a checkout of pytest may not know its own number

        def pytest_ignore_collect(self, collection_path: object) -> bool | None:
            return self.ignores(collection_path)

    else:

        def pytest_ignore_collect(self, path: object) -> bool | None:  # type: ignore[misc]
            return self.ignores(path)


class _TimeLimit:
    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_call(self) -> Iterator[None]:
        notes.limit_time(True)
        yield
        notes.limit_time(False)

    pytest_runtest_setup = pytest_runtest_teardown = pytest_runtest_call


class _Reporter:
    def __init__(self, config: Any) -> None:
        self.base = str(config.rootdir)
        self.is_worker = hasattr(config, "workerinput")  # xdist passes a worker's results on
        self.files: dict[str, str] = {}
        self.slots: dict[str, str] = {}
        self.retried: set[str] = set()
        self.finished = 0
        self.clock = time.monotonic  # tests may replace it
        self.began = self.clock()
        self.begun_files: set[str] = set()
        self.is_cut_off = False
        self.note(event="begin")

    def note(self, **fields: object) -> None:
        if not self.is_worker:
            notes.note(**fields)

    def place(self, nodeid: str) -> tuple[str, str]:
        """Return a test's file and its title."""
        path, _, rest = nodeid.partition("::")
        if path not in self.files:
            self.files[path] = notes.relative(os.path.join(self.base, path))
        return self.files[path], rest.partition("[")[0].rpartition("::")[2]

    @pytest.hookimpl(hookwrapper=True)
    def pytest_collection_modifyitems(self, items: list[Any]) -> Iterator[None]:
        """Ours goes first, so that an order which the project's plugins need has the last word."""
        self.slots = _slots(items)
        items[:] = [item for item in items if notes.is_selected(*self.place(item.nodeid))]
        items.sort(key=lambda item: notes.rank(self.place(item.nodeid)[0]))
        yield

    def pytest_collectreport(self, report: Any) -> None:
        if report.failed:
            file = self.place(report.nodeid)[0]
            self.note(name=report.nodeid or file, file=file, state="failed", output=report.longreprtext[-4000:])

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: Any) -> bool | None:
        """Pass over a test whose file is cut off. Under xdist none is, since no worker knows what the others began."""
        file = self.place(item.nodeid)[0]
        if not notes.PLAN["cutoff"] or self.is_worker or file in self.begun_files:
            return None
        self.is_cut_off = self.is_cut_off or self.can_end_before(item)
        if not self.is_cut_off:
            self.begun_files.add(file)
            return None
        self.note(event="cut off", file=file)
        self.finished += 1
        return True

    def can_end_before(self, item: Any) -> bool:
        """No test may run after one that was passed over, since fixtures were kept for that one."""
        cutoff = notes.PLAN["cutoff"]
        if self.clock() - self.began <= cutoff["seconds"]:
            return False
        items = item.session.items
        files_to_come = {self.place(later.nodeid)[0] for later in items[items.index(item) :]}
        return files_to_come <= set(cutoff["files"]) - self.begun_files

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self, call: Any) -> Generator[None, Any, None]:
        """Keep with a report whether its test raised, since the project's own hooks can rewrite the outcome."""
        report = (yield).get_result()
        report.sisyphus_raised = call.excinfo is not None

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        notes.enter_test(nodeid)
        self.note(event="start", name=nodeid)

    def pytest_runtest_logreport(self, report: Any) -> None:
        if report.outcome == "rerun":
            self.retried.add(report.nodeid)
            return
        # A subtest reports under its test's name, and speaks for it only by failing.
        is_subtest = type(report).__name__.lower() == "subtestreport"
        is_step_that_passed = report.passed and report.when != "call"
        if is_step_that_passed or (is_subtest and not report.failed):
            return
        file, title = self.place(report.nodeid)
        self.note(
            name=report.nodeid,
            file=file,
            title=title,
            state=_state_of(report),
            output=report.longreprtext[-4000:] if report.failed else "",
            seconds=report.duration,
            is_xfail=hasattr(report, "wasxfail"),
            was_retried=report.nodeid in self.retried,
            slot=self.slots.get(report.nodeid, ""),
        )

    def pytest_runtest_logfinish(self) -> None:
        self.finished += 1

    def pytest_sessionfinish(self, session: Any, exitstatus: int) -> None:
        # `pytest.exit` can end a run early with any exit code.
        ran_all = session.config.option.collectonly or self.finished >= session.testscollected
        is_whole = ran_all and exitstatus in (0, 1, 5) and not getattr(session, "shouldstop", False)
        if is_whole:
            self.note(event="end")


def _state_of(report: Any) -> str:
    """A test that raised, and is said to have passed, shows no more than one that was skipped."""
    if report.failed:
        return "failed"
    return "passed" if report.passed and not getattr(report, "sisyphus_raised", False) else "skipped"


def _slots(items: list[Any]) -> dict[str, str]:
    """Name each case of a parametrized test by its place. That holds while its decorators and its count do."""
    cases: dict[str, list[Any]] = {}
    for item in items:
        if hasattr(item, "callspec"):
            path, _, rest = item.nodeid.partition("::")
            cases.setdefault(f"{path}::{rest.partition('[')[0]}", []).append(item)
    slots = {}
    for function, own in cases.items():
        digest = zlib.crc32(_decorators(own[0]).encode(errors="replace"))
        for index, item in enumerate(own):
            slots[item.nodeid] = f"{function} {digest:x} {index + 1}/{len(own)}"
    return slots


def _decorators(item: Any) -> str:
    code = getattr(getattr(item, "function", None), "__code__", None)
    if code is None:
        return ""
    lines = (linecache.getline(code.co_filename, number) for number in count(code.co_firstlineno))
    return "".join(takewhile(lambda line: line and not line.lstrip().startswith(("def ", "async def ")), lines))
