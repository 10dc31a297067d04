"""The ecosystems. Each is one module that finds a project's checks, asks its runners for a report, and reads it."""

import os
import re
from typing import Protocol

import msgspec

from sisyphus_agents.evidence import go, node, python, rust
from sisyphus_agents.evidence.folder import Commands, Folder
from sisyphus_agents.evidence.reports import Probe, Report, read_events
from sisyphus_agents.protocol.text import headline


class Ecosystem(Protocol):
    FILES: str  # a pattern for the paths that are its own

    def checks(self, folder: Folder) -> Commands: ...

    def prepare(self, probe: Probe) -> dict[str, str]:
        """Gives the variables for a check's environment."""

    def read(self, probe: Probe, report: Report) -> None: ...


ECOSYSTEMS: dict[str, Ecosystem] = {"python": python, "node": node, "rust": rust, "go": go}


def ecosystem_of(path: str) -> str:
    return next((name for name, ecosystem in ECOSYSTEMS.items() if re.search(ecosystem.FILES, path)), "")


def prepare(probe: Probe) -> dict[str, str]:
    """All of them, since any check can start any runner."""
    probe.write_plan()
    variables = {"PATH": f"{probe.setup}/bin{os.pathsep}{os.environ.get('PATH', os.defpath)}"}
    for ecosystem in ECOSYSTEMS.values():
        variables |= ecosystem.prepare(probe)
    return variables


def read(probe: Probe) -> Report:
    report = Report()
    try:
        read_events(probe, report)
        for ecosystem in ECOSYSTEMS.values():
            ecosystem.read(probe, report)
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError, msgspec.MsgspecError) as error:
        return Report(runners=1, problem=f"its report cannot be read: {headline(str(error))}")
    return report
