"""The runners. Each is one module that finds a toolchain's checks, and asks it for results by test.

To add one, write a module here with a `RUNNER` (see `base.Runner`; `meson.py` is a short one) and list it below.
"""

import os
import re
from contextlib import suppress

import msgspec

from sisyphus_agents.checks.junit import read_junit
from sisyphus_agents.checks.report import Probe, Report, TestResult, read_events, read_failures
from sisyphus_agents.checks.runners import bun, cmake, deno, dotnet, go, java, meson, node, php, python, ruby, rust
from sisyphus_agents.checks.runners.base import Runner
from sisyphus_agents.checks.unchanged import SNAPSHOT_VARIABLES, flaw_of
from sisyphus_agents.protocol.text import headline

# Of two for one language, the first that has a check of a kind gives it.
RUNNERS: tuple[Runner, ...] = (
    python.RUNNER,
    bun.RUNNER,
    node.RUNNER,
    deno.RUNNER,
    rust.RUNNER,
    go.RUNNER,
    cmake.RUNNER,
    meson.RUNNER,
    java.RUNNER,
    ruby.RUNNER,
    php.RUNNER,
    dotnet.RUNNER,
)
_FILES = [(re.compile(runner.files), runner.language) for runner in RUNNERS]
_UNREADABLE = (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError, SyntaxError)


def language_of(path: str) -> str:
    name = os.path.basename(path)
    return next((language for pattern, language in _FILES if pattern.search(name)), "")


def prepare(probe: Probe) -> dict[str, str]:
    """Ask every runner for its report, since any check can start any of them. Return the check's variables."""
    probe.write_plan()
    # Tests of coloured output fail under the "dumb" terminal that commands get.
    variables = {"PATH": str(probe.setup / "bin"), "TERM": "xterm-256color"}
    variables |= {name: "" for name in SNAPSHOT_VARIABLES if name in os.environ}
    for runner in RUNNERS:
        variables |= runner.prepare(probe)
    return variables


def read(probe: Probe) -> Report:
    """Return what the runners have reported. A report that is broken or not whole has a `problem`."""
    report = Report()
    try:
        read_events(probe, report)
        for path in probe.files("junit*.xml"):
            read_junit(probe, path, report)
        for runner in RUNNERS:
            runner.read(probe, report)
    except (*_UNREADABLE, msgspec.MsgspecError) as error:
        return Report(runners=1, problem=f"its report cannot be read: {headline(str(error))}")
    if not report.runners:
        report.proves_nothing = flaw_of(probe.command)
    return report


def failures_so_far(probe: Probe) -> list[TestResult]:
    """Return the tests that a running check has seen fail, where its runner tells."""
    report = Report()
    with suppress(*_UNREADABLE, msgspec.MsgspecError):  # the final report says what is wrong with it
        read_failures(probe, report)
        for runner in RUNNERS:
            runner.read_so_far(probe, report)
    return report.of("failed")
