"""Results by test, and the two folders through which a runner is asked for them and gives them."""

import json
import os
import shlex
import shutil
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import msgspec

from sisyphus_agents.protocol.data import Data
from sisyphus_agents.protocol.text import encodable, printable
from sisyphus_agents.workspace.environment import project_path

TestState = Literal["passed", "failed", "skipped"]
# By file, the titles of the tests to run; None for all of a file's. A runner may run more.
Selection = Mapping[str, frozenset[str] | None]
# Why a run shows nothing, though it may be green. A runner that we know is made to run whole and unchanged instead.
Flaw = Literal["picks-tests", "rewrites-snapshots"]
NESTED = "SISYPHUS_INSIDE_TESTS"
REPORT_BYTES = 200_000_000
_SCRIPTS = Path(__file__).with_name("probes")
_WORST_LAST = ("passed", "skipped", "failed")


class TestResult(Data, frozen=True):
    name: str  # as its runner names it
    state: TestState
    file: str = ""  # from the workspace root; empty where the runner does not tell
    title: str = ""  # as its source names it; empty for a file or a package that did not load
    output: str = ""
    seconds: float = 0.0
    is_xfail: bool = False  # it is marked as expected to fail; its state is "skipped" while it does
    was_retried: bool = False  # it failed at first and its runner tried it again, so a pass is a flaky one
    slot: str = ""  # its place among its function's cases, which holds where its name differs at each run


@dataclass
class Report:
    tests: dict[str, TestResult] = field(default_factory=dict)
    runners: int = 0  # how many began
    problem: str = ""  # why it is not whole
    lines: dict[str, set[int]] = field(default_factory=dict)  # those that ran, for each file that was loaded
    compiled: set[str] = field(default_factory=set)  # the files of test programs that give no coverage
    measured: set[str] = field(default_factory=set)  # the languages whose coverage was measured
    reaching: set[str] | None = None  # the tests that ran changed code, where the runner tells
    leaked: bool = False  # a copy of the project loaded code from the workspace
    proves_nothing: Flaw | None = None
    unfinished: str = ""  # the test that was running when the run ended, as one that hung; where the runner tells
    stopped_early: bool = False  # at a failure, as the probe asked, so other tests did not run

    def add(self, test: TestResult) -> None:
        """Of several results under one name, the worst holds."""
        test = msgspec.structs.replace(test, name=_shown(test.name), output=_shown(test.output[:4000]))
        earlier = self.tests.get(test.name)
        if not earlier or _WORST_LAST.index(test.state) > _WORST_LAST.index(earlier.state):
            self.tests[test.name] = test

    def of(self, state: TestState) -> list[TestResult]:
        return [test for test in self.tests.values() if test.state == state]

    def result(self, test: TestResult) -> TestResult | None:
        """Return this run's result for a test of another run, or the failure that kept its file from loading."""
        return self.same_test(test) or self.unloaded.get(test.file)

    def same_test(self, test: TestResult) -> TestResult | None:
        """Return this run's result for a test of another run. Do not look it up by name, which may be random."""
        return self.tests.get(test.name) or self._by_slot.get(test.slot)

    @cached_property
    def _by_slot(self) -> dict[str, TestResult]:
        return {test.slot: test for test in self.tests.values() if test.slot}

    @cached_property
    def unloaded(self) -> dict[str, TestResult]:
        return {test.file: test for test in self.of("failed") if not test.title}


class Probe(Data, frozen=True):
    """Runners are asked through the environment, so that they report however a check starts them."""

    root: Path
    setup: Path  # our scripts, which the check can only read
    out: Path  # what the runners write
    lines: Mapping[str, Sequence[int]]  # whose running is to be measured
    selection: Selection | None = None
    copy_of: str = ""  # the workspace, where `root` is a plain copy of it
    folder: str = ""  # in which the check runs, from the root
    mounted: Path | None = None  # where the files really are that the check sees at `root`
    # A runner that cannot do one of the next three runs as it always does.
    first: Sequence[str] = ()  # test files, from the root, to run in this order before the rest, in the same run
    stops_at_failure: bool = False  # see `Report.stopped_early`
    test_seconds: float | None = None  # a single test that takes longer fails, and the run goes on
    command: str = ""  # the check's, which is read for `Report.proves_nothing`

    @property
    def cwd(self) -> Path:
        return self.root / self.folder

    def write_plan(self) -> None:
        plan = {"root": str(self.root), "out": str(self.out), "copy_of": self.copy_of, "lines": self.lines}
        (self.setup / "plan.json").write_text(json.dumps(plan | {"selection": self.selection}, default=sorted))

    def script(self, name: str, as_name: str = "") -> Path:
        return Path(shutil.copyfile(_SCRIPTS / name, self.setup / (as_name or name)))

    def wrap(self, program: str, body: str) -> None:
        """Puts a shell script in a program's place on PATH. It finds the program in $real, and may `enter` tests."""
        if shutil.which(program, path=project_path(Path(self.copy_of or self.root), self.cwd)):
            folder = self.setup / "bin"
            folder.mkdir(exist_ok=True)
            opening = (
                f"#!/bin/sh\nours={shlex.quote(f'{folder}:')}; out={shlex.quote(str(self.out))}\n"
                'rest=${PATH%%"$ours"*}${PATH#*"$ours"}\n'
                f'real=$(PATH=$rest; command -v {program})\n[ -z "${NESTED}" ] || exec "$real" "$@"\n'
                f'enter() {{ export PATH="$rest" {NESTED}="${{1:-1}}"; }}\n'
            )
            (folder / program).write_text(f'{opening}{body}\nexec "$real" "$@"\n')
            (folder / program).chmod(0o755)

    def files(self, pattern: str) -> list[Path]:
        """Raises ValueError for a huge one."""
        return _readable(self.out.glob(pattern))

    def written(self, pattern: str) -> list[Path]:
        """What this run wrote in the project, for runners that cannot be told where to report."""
        began = (self.setup / "plan.json").stat().st_mtime_ns
        found = _readable(((self.mounted or self.root) / self.folder).glob(pattern))
        return [path for path in found if path.stat().st_mtime_ns > began]

    def relative(self, path: str, folder: str = "") -> str:
        return os.path.relpath(os.path.join(folder or self.root, path), self.root)


def only(files: Iterable[str]) -> Selection:
    """Return the selection that runs these test files and no others."""
    return dict.fromkeys(files)


def _readable(paths: Iterable[Path]) -> list[Path]:
    found = [path for path in sorted(paths) if path.is_file() and path.resolve() == path]
    if any(path.stat().st_size > REPORT_BYTES for path in found):
        raise ValueError(f"it is over {REPORT_BYTES // 10**6} MB")
    return found


def json_lines(path: Path) -> Iterator[dict[str, Any]]:
    """Passes over what a test printed between them."""
    with path.open("rb") as file:
        for line in file:
            if line.startswith(b"{") and line.endswith(b"}\n"):
                try:
                    yield json.loads(line)
                except ValueError:
                    continue


def read_events(probe: Probe, report: Report) -> None:
    """What our own scripts wrote."""
    for path in probe.files("tests-*.jsonl"):
        events, last = set(), ""
        for fields in json_lines(path):
            if event := fields.get("event"):
                events.add(event)
                last = fields.get("name", last)
            else:
                report.add(msgspec.convert({key: _shown(value) for key, value in fields.items()}, TestResult))
        report.leaked |= "leak" in events
        report.runners += bool(events - {"leak"})
        if events - {"leak"} and "end" not in events:
            report.problem = "the runner ended before its report did" + (f", in {_shown(last)}" if last else "")


def read_lcov(probe: Probe, path: Path, folder: str) -> dict[str, set[int]]:
    lines: defaultdict[str, set[int]] = defaultdict(set)
    file = ""
    for row in path.read_text(errors="replace").splitlines():
        kind, _, value = row.partition(":")
        if kind == "SF":
            file = probe.relative(value, folder)
        elif kind == "DA" and value.split(",")[1] != "0":
            lines[file].add(int(value.split(",")[0]))
    return lines


def current_test(out: Path) -> str:
    """The one that a running check is on, where its runner tells."""
    for path in out.glob("tests-*.jsonl"):
        if path.is_file() and not path.is_symlink():
            with path.open("rb") as file:
                file.seek(max(0, path.stat().st_size - 8000))
                starts = [line for line in file if b'"start"' in line[:20] and line.endswith(b"}\n")]
            return _shown(str(json.loads(starts[-1]).get("name", ""))) if starts else ""
    return ""


def failures_so_far(out: Path) -> list[TestResult]:
    """Return the tests that a running check has seen fail, where its runner tells. It is cheap enough to poll."""
    return []


def _shown(value: Any) -> Any:
    return printable(encodable(value)) if isinstance(value, str) and not value.isprintable() else value
