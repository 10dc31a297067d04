"""Reads a JUnit XML report."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from sisyphus_agents.checks.report import Probe, Report, TestResult, TestState

if TYPE_CHECKING:
    from junitparser import TestCase


def read_junit(probe: Probe, path: Path, report: Report) -> None:
    """Raises ValueError or SyntaxError for one that is broken."""
    from junitparser import Skipped

    report.runners += 1
    for case in _cases(path):
        faults = [one for one in case.result if not isinstance(one, Skipped)]
        state: TestState = "failed" if faults else "skipped" if case.result else "passed"
        name, group = case.name or "", case.classname or ""
        # Deno gives the test's file in place of its class.
        file = probe.relative(group, str(probe.cwd)) if os.path.isfile(probe.cwd / group) else ""
        said = [*(text for one in faults for text in (one.message, one.text)), case.system_out, case.system_err]
        output = "\n".join(filter(None, said)) if faults else ""
        full = name if group in name else f"{file or group} > {name}"
        report.add(TestResult(full, state, file, name.rpartition(" > ")[2], output, case.time or 0.0))


def _cases(path: Path) -> Iterator["TestCase"]:
    from junitparser import JUnitXml, JUnitXmlError

    try:
        suites = JUnitXml.fromfile(str(path))
    except JUnitXmlError:
        raise ValueError("it is not JUnit XML") from None
    for suite in suites:
        yield from suite
