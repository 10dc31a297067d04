"""Reviews the change of a session that need not be open, as the board does."""

from contextlib import closing

from sisyphus_agents.changes.objects import Objects
from sisyphus_agents.changes.recovery import recover
from sisyphus_agents.changes.snapshots import Snapshots
from sisyphus_agents.config.layers import load
from sisyphus_agents.config.options import Options
from sisyphus_agents.config.places import Places
from sisyphus_agents.engine.located import places_of
from sisyphus_agents.orchestration.task import task_verdict, whole_change
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.board import SessionChange
from sisyphus_agents.protocol.commands import COMMENT_KEY, KeepComment
from sisyphus_agents.protocol.diffs import ChangedFile, FileDiff
from sisyphus_agents.protocol.errors import UsageError
from sisyphus_agents.protocol.text import encodable
from sisyphus_agents.review.comparison import compare
from sisyphus_agents.review.margin import with_proof
from sisyphus_agents.review.scopes import files_of, in_reading_order
from sisyphus_agents.store import index
from sisyphus_agents.store.journal import Journal
from sisyphus_agents.store.state import State
from sisyphus_agents.workspace.secrets import Secrets


def file_diffs(places: Places, id: str) -> list[FileDiff]:
    """Return each file of a session's whole change, with the marks of its proof. Raises UsageError."""
    return _diffs(*_read(places, id))


def change_of(places: Places, id: str) -> SessionChange:
    """Raises UsageError."""
    objects, state = _read(places, id)
    if not (verdict := task_verdict(state)):
        raise UsageError("None of its changes stand.")
    if not (diffs := _diffs(objects, state)):
        raise UsageError("The checkpoints of its change are no longer kept.")
    shown = {encodable(diff.file.path) for diff in diffs}
    if elsewhere := tuple(finding for finding in verdict.evidence.findings if finding.path not in shown):
        diffs.insert(0, FileDiff(ChangedFile(""), findings=elsewhere))
    comments = tuple(kept for key, kept in state.remembered.items() if key.startswith(COMMENT_KEY) and kept)
    return SessionChange(tuple(diffs), verdict.status, verdict.reason, comments)


def keep_comment(options: Options, id: str, command: KeepComment) -> None:
    """An open session learns of it when it next writes to its log. Raises UsageError."""
    config = load(options)
    Secrets(config).sources.learn_nearby()
    with closing(Journal(index.find_anywhere(config.places, id), config.mask, visitor=True)) as journal:
        journal.emit(ev.Remembered(COMMENT_KEY + command.id, command.comment))


def _read(places: Places, id: str) -> tuple[Objects, State]:
    log = index.find_anywhere(places, id)
    own = places_of(places, log)
    snapshots = Snapshots(own, own.root)
    recover(snapshots)
    return snapshots.objects, Journal(log, visitor=True).state


def _diffs(objects: Objects, state: State) -> list[FileDiff]:
    if not (verdict := task_verdict(state)):
        return []
    pairs = whole_change(objects, state.files)
    diffs = []
    for file in in_reading_order(files_of(objects, pairs)):
        old = pairs[file.old_path or file.path][0]
        new = pairs[file.path][1]
        diff = compare(objects, file.path, file.old_path, old, new).shown()
        diffs.append(with_proof(objects, diff, new, verdict.evidence))
    return diffs
