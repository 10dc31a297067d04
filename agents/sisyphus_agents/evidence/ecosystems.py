"""The ecosystems. Each is one module that finds a project's checks, and may ask its runners for a report."""

import re
from typing import Protocol

import msgspec

from sisyphus_agents.evidence import cmake, go, java, just, node, python, ruby, rust
from sisyphus_agents.evidence.folder import Commands, Folder
from sisyphus_agents.evidence.reports import Probe, Report, read_events
from sisyphus_agents.protocol.text import headline


class Ecosystem(Protocol):
    FILES: str  # a pattern for the paths that are its own

    def checks(self, folder: Folder) -> Commands: ...


class Reporting(Ecosystem, Protocol):
    def prepare(self, probe: Probe) -> dict[str, str]:
        """Gives the variables for a check's environment."""

    def read(self, probe: Probe, report: Report) -> None: ...


REPORTING: dict[str, Reporting] = {"python": python, "node": node, "rust": rust, "go": go}
BY_EXIT_CODE: dict[str, Ecosystem] = {"cmake": cmake, "java": java, "ruby": ruby, "just": just}
ECOSYSTEMS: dict[str, Ecosystem] = {**REPORTING, **BY_EXIT_CODE}


def ecosystem_of(path: str) -> str:
    return next((name for name, ecosystem in ECOSYSTEMS.items() if re.search(ecosystem.FILES, path)), "")


def prepare(probe: Probe) -> dict[str, str]:
    """All of them, since any check can start any runner."""
    probe.write_plan()
    # Tests of coloured output fail under the "dumb" terminal that other commands get.
    variables = {"PATH": str(probe.setup / "bin"), "TERM": "xterm-256color"}
    for ecosystem in REPORTING.values():
        variables |= ecosystem.prepare(probe)
    return variables


def read(probe: Probe) -> Report:
    report = Report()
    try:
        read_events(probe, report)
        for ecosystem in REPORTING.values():
            ecosystem.read(probe, report)
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError, msgspec.MsgspecError) as error:
        return Report(runners=1, problem=f"its report cannot be read: {headline(str(error))}")
    return report
