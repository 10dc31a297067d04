"""`sisyphus report`: the proof of a stored session's whole change. Front ends get the formats from here too."""

from pathlib import Path

from sisyphus_agents.config.places import Places
from sisyphus_agents.engine.located import places_of
from sisyphus_agents.orchestration.task_report import task_report
from sisyphus_agents.proof.render import render
from sisyphus_agents.proof.render.github import as_plain_log
from sisyphus_agents.protocol.errors import UsageError
from sisyphus_agents.protocol.report import Report
from sisyphus_agents.store import index
from sisyphus_agents.store.journal import Journal

__all__ = ["as_plain_log", "render", "report_of", "task_log"]


def task_log(places: Places, id: str | None) -> Path:
    """Return the log of a session. With no id, it is the one that `-c` continues. Raises UsageError."""
    log = index.last_spoken_in(places) if id is None else index.find_anywhere(places, id)
    if not log:
        raise UsageError("You have had no conversation in this folder. Name a session: `sisyphus board` lists them.")
    return log


def report_of(places: Places, id: str | None) -> Report:
    """Raises UsageError."""
    log = task_log(places, id)
    report = task_report(Journal(log, visitor=True).state, places_of(places, log).root)
    if not report:
        raise UsageError(f"Session {log.stem} has no change that stands, so there is nothing to report.")
    return report
