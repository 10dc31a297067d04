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

from sisyphus_agents.checks.kinds import Flaw as Flaw
from sisyphus_agents.checks.unchanged import SNAPSHOT_FLAGS, SNAPSHOT_VARIABLES
from sisyphus_agents.protocol.data import Data
from sisyphus_agents.protocol.text import encodable, printable
from sisyphus_agents.workspace.environment import project_path

TestState = Literal["passed", "failed", "skipped"]
# By file, the titles of the tests to run; None for all of a file's. A runner may run more.
Selection = Mapping[str, frozenset[str] | None]
NESTED = "SISYPHUS_INSIDE_TESTS"
REPORT_BYTES = 200_000_000
_SCRIPTS = Path(__file__).with_name("probes")
# The start of a script that stands in for a program. `enter` marks the start of a run of tests.
_WRAPPER = """#!/bin/sh
ours={ours}; out={out}
rest=${{PATH%%"$ours"*}}${{PATH#*"$ours"}}
real=$(PATH=$rest; command -v {program})
[ -z "${nested}" ] || exec "$real" "$@"
enter() {{ export PATH="$rest" {nested}="${{1:-1}}"; unset {variables}; }}
for word; do
  shift
  case "${{word%%=*}}" in {dropped}) ;; *) set -- "$@" "$word" ;; esac
done
{body}
exec "$real" "$@"
"""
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
    called: dict[str, set[int]] = field(default_factory=dict)  # lines whose functions all ran, where the runner tells
    compiled: set[str] = field(default_factory=set)  # the files of test programs that give no coverage
    measured: set[str] = field(default_factory=set)  # the languages whose coverage was measured
    reaching: set[str] | None = None  # the tests that ran changed code, where the runner tells
    leaked: bool = False  # a copy of the project loaded code from the workspace
    proves_nothing: Flaw | None = None
    unfinished: str = ""  # the test that was running when the run ended, as one that hung; where the runner tells
    stopped_early: bool = False  # it was stopped at a failure, so tests may be absent
    cut_off: set[str] = field(default_factory=set)  # the test files that its `Cutoff` kept from running
    lacks_linters: bool = False  # those that the command runs beside its tests were left out

    def add(self, test: TestResult) -> None:
        """Of several results under one name, the worst holds."""
        test = msgspec.structs.replace(test, name=_shown(test.name), output=_shown(test.output[:4000]))
        earlier = self.tests.get(test.name)
        if not earlier or _WORST_LAST.index(test.state) > _WORST_LAST.index(earlier.state):
            self.tests[test.name] = test

    def note_unfinished(self, test: str) -> None:
        """Say that a runner hung or died, and in which test if that is known."""
        self.unfinished = test
        self.problem = "the runner ended before its report did" + (f", in {test}" if test else "")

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


class Cutoff(Data, frozen=True):
    """Once a run has taken this long, it begins no more of these test files."""

    seconds: float
    files: Sequence[str]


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
    test_seconds: float | None = None  # a single test that takes longer fails, and the run goes on
    cutoff: Cutoff | None = None
    command: str = ""  # the check's, which is read for `Report.proves_nothing`
    leaves_out_linters: bool = False  # only the results of tests are wanted

    @property
    def cwd(self) -> Path:
        return self.root / self.folder

    def write_plan(self) -> None:
        """Write what our scripts are to do."""
        plan = {
            "root": str(self.root),
            "out": str(self.out),
            "copy_of": self.copy_of,
            "lines": self.lines,
            "selection": self.selection,
            "first": list(self.first),
            "test_seconds": self.test_seconds,
            "cutoff": msgspec.to_builtins(self.cutoff),
            "command": self.command,
            "leaves_out_linters": self.leaves_out_linters,
            "snapshot_variables": SNAPSHOT_VARIABLES,
            "snapshot_flags": SNAPSHOT_FLAGS,
        }
        (self.setup / "plan.json").write_text(json.dumps(plan, default=sorted))

    def script(self, name: str, as_name: str = "") -> Path:
        """Copy one of `probes/` to where the check can read it."""
        return Path(shutil.copyfile(_SCRIPTS / name, self.setup / (as_name or name)))

    def scripts(self, pattern: str) -> None:
        for script in _SCRIPTS.glob(pattern):
            self.script(script.name)

    def wrap(self, program: str, body: str, without: Sequence[str] = ()) -> None:
        """Put a shell script in a program's place on PATH. It finds the program in $real, and may `enter` tests.

        The flags that rewrite snapshots are taken from its arguments, and so are those of `without`.
        """
        if not shutil.which(program, path=project_path(Path(self.copy_of or self.root), self.cwd)):
            return
        folder = self.setup / "bin"
        folder.mkdir(exist_ok=True)
        script = _WRAPPER.format(
            ours=shlex.quote(f"{folder}:"),
            out=shlex.quote(str(self.out)),
            program=program,
            nested=NESTED,
            variables=" ".join(SNAPSHOT_VARIABLES),
            dropped="|".join([*SNAPSHOT_FLAGS, *without]),
            body=body,
        )
        (folder / program).write_text(script)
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
    """Read what our own scripts wrote: a line for each result, and between them the events of the run."""
    for path in probe.files("tests-*.jsonl"):
        events: set[str] = set()
        running: dict[str, None] = {}
        for fields in json_lines(path):
            if "event" not in fields:
                test = _result_from(fields)
                report.add(test)
                running.pop(test.name if test.name in running else test.title, None)
                continue
            events.add(fields["event"])
            if fields["event"] == "start":
                running[_shown(fields["name"])] = None
            elif fields["event"] == "finish":
                running.pop(_shown(fields["name"]), None)
            elif fields["event"] == "cut off":
                report.cut_off.add(fields["file"])
            elif fields["event"] == "flaw":
                report.proves_nothing = msgspec.convert(fields["flaw"], Flaw)
        report.leaked |= "leak" in events
        report.lacks_linters |= "linter left out" in events
        if "begin" in events:
            report.runners += 1
            if "end" not in events:
                report.note_unfinished(next(reversed(running), ""))


def _result_from(fields: dict[str, Any]) -> TestResult:
    return msgspec.convert({key: _shown(value) for key, value in fields.items()}, TestResult)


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


def read_failures(probe: Probe, report: Report) -> None:
    """Read the failures that our own scripts note apart, so that a running check can be watched cheaply."""
    for path in probe.files("failures.jsonl"):
        for fields in json_lines(path):
            report.add(_result_from(fields))


def _shown(value: Any) -> Any:
    return printable(encodable(value)) if isinstance(value, str) and not value.isprintable() else value
