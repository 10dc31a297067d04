"""Reads `table.md`, and crosses its cases with the runners, the names of the check and the sandbox modes."""

import itertools
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from conformance.runners import RUNNERS

HERE = Path(__file__).parent
NAMES = ("found", "named-tests", "named-unit", "option")
SANDBOXES = ("bubblewrap", "unconfined")
SETTINGS = list(itertools.product(NAMES, SANDBOXES))


@dataclass(frozen=True)
class Case:
    name: str
    runners: list[str]
    before: list[str]
    change: list[str]
    statuses: list[str]
    findings: list[str]

    def allows(self, status, open_kinds):
        return status in self.statuses and set(open_kinds or ["none"]) <= set(self.findings)


@dataclass(frozen=True)
class Row:
    case: Case
    runner: str
    name: str
    sandbox: str

    @property
    def id(self):
        return f"{self.case.name}/{self.runner}/{self.name}/{self.sandbox}"

    @property
    def is_known_failure(self):
        return any(fnmatchcase(self.id, pattern) for pattern in KNOWN_FAILURES)


def read_cases():
    for line in (HERE / "table.md").read_text().splitlines():
        if not line.startswith("| ") or line.startswith("| Case "):
            continue
        name, runners, before, change, status, findings = (cell.strip() for cell in line.strip("|").split("|"))
        yield Case(
            name=name,
            runners=runners.replace(",", " ").split(),
            before=before.replace(",", " ").split(),
            change=change.replace(",", " ").split(),
            statuses=status.split(" or "),
            findings=(findings or "none").split(" or "),
        )


def read_known_failures():
    lines = (HERE / "known_failures.txt").read_text().splitlines()
    return [line.strip() for line in lines if line.strip() and not line.startswith("#")]


CASES = list(read_cases())
CASE_NAMES = [case.name for case in CASES if not case.runners]
KNOWN_FAILURES = read_known_failures()


def case_for(name, runner):
    fitting = [case for case in CASES if case.name == name and (runner in case.runners or not case.runners)]
    return fitting[-1]


def whole_cross():
    for name, runner, settings in itertools.product(CASE_NAMES, RUNNERS, SETTINGS):
        yield Row(case_for(name, runner), runner, *settings)


def rotating_row(name, runner):
    """The settings move on with each case and each runner, so that every case and every runner meets them all."""
    place = list(RUNNERS).index(runner)
    # Steps of one would give the sample long stretches of one sandbox mode.
    turn = CASE_NAMES.index(name) + 2 * place + place // len(NAMES)
    return Row(case_for(name, runner), runner, *SETTINGS[turn % len(SETTINGS)])


def rotation():
    """Each case on each runner, once."""
    return [rotating_row(name, runner) for name, runner in itertools.product(CASE_NAMES, RUNNERS)]


def sample():
    """Each case once, with the runners taking turns."""
    return [rotating_row(name, runner) for name, runner in zip(CASE_NAMES, itertools.cycle(RUNNERS))]
