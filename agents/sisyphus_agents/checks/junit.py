"""Reads a JUnit XML report."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from sisyphus_agents.checks.report import Probe, Report, TestResult, TestState

if TYPE_CHECKING:
    from junitparser import TestCase


def read_junit(probe: Probe, path: Path, report: Report) -> None:
    """Add the tests of a JUnit XML file to a report. Raises ValueError or SyntaxError for a broken file."""
    report.runners += 1
    for case in _cases(path):
        name = case.name or ""
        group = case.classname or ""
        # Deno gives the test's file in place of its class.
        file = probe.relative(group, str(probe.cwd)) if os.path.isfile(probe.cwd / group) else ""
        full_name = name if group in name else f"{file or group} > {name}"
        state, output = _outcome(case)
        report.add(TestResult(full_name, state, file, name.rpartition(" > ")[2], output, case.time or 0.0))


def _outcome(case: "TestCase") -> tuple[TestState, str]:
    """Return a test's state, and its output if it failed."""
    from junitparser import Skipped

    faults = [result for result in case.result if not isinstance(result, Skipped)]
    if not faults:
        return "skipped" if case.result else "passed", ""
    messages = [text for fault in faults for text in (fault.message, fault.text)]
    return "failed", "\n".join(filter(None, [*messages, case.system_out, case.system_err]))


def _cases(path: Path) -> Iterator["TestCase"]:
    from junitparser import JUnitXml, JUnitXmlError

    try:
        suites = JUnitXml.fromfile(str(path))
    except JUnitXmlError:
        raise ValueError("it is not JUnit XML") from None
    for suite in suites:
        yield from suite
