"""Deletes a stored session, and nothing that another session needs or that holds work of its own."""

import shutil
from contextlib import suppress
from pathlib import Path

from sisyphus_agents.changes.branches import Branch
from sisyphus_agents.changes.lane_copies import LaneCopy, key_of
from sisyphus_agents.changes.logs import locked
from sisyphus_agents.changes.recovery import recover
from sisyphus_agents.changes.snapshots import Snapshots
from sisyphus_agents.checks.choices import read_choices
from sisyphus_agents.config.places import Places
from sisyphus_agents.engine import cards, landing
from sisyphus_agents.engine.located import places_of
from sisyphus_agents.orchestration.isolation import worktree_name
from sisyphus_agents.protocol.errors import Refusal, UsageError
from sisyphus_agents.protocol.text import encodable
from sisyphus_agents.store import index
from sisyphus_agents.store.journal import Journal
from sisyphus_agents.store.log import FutureFormat


def delete(places: Places, id: str) -> str:
    """Says what it did. Raises Refusal or UsageError."""
    log = index.find_anywhere(places, id)
    if id.casefold() not in (log.stem, index.name_of(log).casefold()):
        raise UsageError(f"Deleting takes a session's name or its whole id, such as {log.stem}.")
    with locked(log) as is_closed:  # the owner's lock, so nobody opens it meanwhile
        if not is_closed:
            is_idle = cards.read_card(places, log).state == "idle"
            how = "is open. Close it" if is_idle else f"is running. Stop it with `sisyphus stop {log.stem}`"
            raise Refusal(f"Session {log.stem} {how}, and then delete it.")
        try:
            index.header(log)
        except FutureFormat:
            raise
        except UsageError:  # it is damaged, and only the file is left of it
            notes = []
        else:
            notes = _let_go(places, places_of(places, log), log)
        shutil.rmtree(index.screenshots_of(log), ignore_errors=True)
        log.unlink()
    cards.drop(places, log)
    return encodable(" ".join([f"Deleted session {log.stem}.", *notes]))


def _let_go(places: Places, own: Places, log: Path) -> list[str]:
    snapshots = Snapshots(own, own.root)
    recover(snapshots)  # files that a kill left half changed can be put right only from the log
    with suppress(UsageError):  # a damaged file of choices has nothing to take from the log
        read_choices(own)  # this notes which accepted checks were undone
    state, notes = Journal(log, visitor=True).state, []
    if (name := index.header(log).worktree) and _is_last_in(branch := Branch(own, name), log):
        if loss := landing.inspect(places, log.stem).loss_text:
            raise Refusal(f"{loss} Land it, or run `sisyphus discard {log.stem}`, and then delete the session.")
        branch.discard()
        notes.append(f"Its worktree {name} went with it.")
    for lane in sorted(state.lane_ids):
        if (kept := LaneCopy(own, key_of(worktree_name(log.stem, lane))).root).exists():
            notes.append(f"The unmerged work of {lane} stays in {kept}.")
    (snapshots.state / "logs" / log.name).unlink(missing_ok=True)  # contents are shared, so pruning drops those
    return notes


def _is_last_in(branch: Branch, log: Path) -> bool:
    if not branch.exists or log.stem not in (sessions := branch.record.sessions):
        return False
    return not any(any(log.parent.parent.glob(f"*/{other}.jsonl")) for other in sessions if other != log.stem)
