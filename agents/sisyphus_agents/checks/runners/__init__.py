"""The ecosystems. Each is one module that finds a project's checks, and asks its runners for a report."""

import re

import msgspec

from sisyphus_agents.checks.junit import read_junit
from sisyphus_agents.checks.report import Probe, Report, read_events
from sisyphus_agents.checks.runners import bun, cmake, deno, dotnet, go, java, meson, node, php, python, ruby, rust
from sisyphus_agents.checks.runners.base import Ecosystem
from sisyphus_agents.protocol.text import headline

# Of two for one language, the first that has a check of a kind gives it.
ECOSYSTEMS: tuple[Ecosystem, ...] = tuple(
    module.ECOSYSTEM for module in (python, bun, node, deno, rust, go, cmake, meson, java, ruby, php, dotnet)
)
_UNREADABLE = (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError, SyntaxError)


def language_of(path: str) -> str:
    return next((one.language for one in ECOSYSTEMS if re.search(one.files, path)), "")


def prepare(probe: Probe) -> dict[str, str]:
    """All of them, since any check can start any runner."""
    probe.write_plan()
    # Tests of coloured output fail under the "dumb" terminal that commands get.
    variables = {"PATH": str(probe.setup / "bin"), "TERM": "xterm-256color"}
    for ecosystem in ECOSYSTEMS:
        variables |= ecosystem.prepare(probe)
    return variables


def read(probe: Probe) -> Report:
    report = Report()
    try:
        read_events(probe, report)
        for path in probe.files("junit*.xml"):
            read_junit(probe, path, report)
        for ecosystem in ECOSYSTEMS:
            ecosystem.read(probe, report)
    except (*_UNREADABLE, msgspec.MsgspecError) as error:
        return Report(runners=1, problem=f"its report cannot be read: {headline(str(error))}")
    return report
