"""Undo, redo and rewind: takes logged edits back, and puts them back. Everything here blocks."""

import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from sisyphus_agents.changes import patches
from sisyphus_agents.changes.logs import HistoryReader, WritingMark, links, locked
from sisyphus_agents.changes.objects import behind_link, remove_empty
from sisyphus_agents.changes.recovery import recover
from sisyphus_agents.changes.reversal import Reversal, Selection, reverse
from sisyphus_agents.changes.snapshots import Snapshots
from sisyphus_agents.changes.swap import missing_folders, swap
from sisyphus_agents.config.files import unwritable
from sisyphus_agents.config.paths import folders_of
from sisyphus_agents.config.places import Places
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.branch import turns_of
from sisyphus_agents.protocol.commands import Rewind, Undo
from sisyphus_agents.protocol.errors import UsageError
from sisyphus_agents.protocol.files import FileEdit, Pair
from sisyphus_agents.protocol.records import Change, Restoration
from sisyphus_agents.protocol.text import encodable, headline
from sisyphus_agents.store.file_history import FileHistory, TurnFiles
from sisyphus_agents.store.index import find_turn
from sisyphus_agents.store.journal import Journal


@dataclass
class _Proposal:
    log: Path
    title: str
    reversal: Reversal
    record: ev.Undone | ev.Redone
    lost: Sequence[str] = ()
    spare_folders: Collection[str] = ()  # removed once they are empty
    wanted_folders: Collection[str] = ()

    @property
    def is_stuck(self) -> bool:
        """Say whether it would restore nothing, so that it must not use up its turn."""
        if self.reversal.edits or self.record.conversation_at:
            return False
        return bool(self.reversal.blocked) or (isinstance(self.record, ev.Undone) and bool(self.record.turns))


def restore(places: Places, request: Undo | Rewind, journal: Journal | None, *, apply: bool = True) -> Restoration:
    """With no journal, an undo or a redo looks at every session of the workspace."""
    snapshots = Snapshots(places, places.root)
    is_redo = isinstance(request, Undo) and request.redo
    try:
        snapshots.objects.prepare()
        snapshots.state.mkdir(parents=True, exist_ok=True)
        with ExitStack() as stack:
            if (isinstance(request, Undo) or request.files) and not stack.enter_context(locked(snapshots.state)):
                verb = "redo" if is_redo else type(request).__name__.lower()
                raise UsageError(f"A turn is changing files in this folder. Wait for it or stop it, then {verb}.")
            recover(snapshots)
            proposal = _propose(snapshots, request, journal)
            restoration = _describe(snapshots, proposal, is_redo)
            if apply and not proposal.is_stuck:
                journal = journal or stack.enter_context(closing(Journal(proposal.log, visitor=True)))
                _carry_out(snapshots, journal, proposal)
            return restoration
    except OSError as error:
        raise unwritable(snapshots.state, error) from None


def _propose(snapshots: Snapshots, request: Undo | Rewind, journal: Journal | None) -> _Proposal:
    if journal:
        journal.catch_up()
        histories = {journal.path: journal.state.files}
    else:
        histories = {link.resolve(): HistoryReader(link).read() for link in links(snapshots.state)}
    if isinstance(request, Rewind):
        assert journal
        return _rewind(snapshots, journal, request)
    if request.redo:
        proposals = _redos(snapshots, histories)
    else:
        proposals = _undos(snapshots, histories, Selection.of(request), with_inherited=bool(journal))
    if proposal := next((one for one in proposals if not (request.skip and one.is_stuck)), None):
        return proposal
    place = "this session" if journal else "this folder"
    if request.redo:
        raise UsageError(f"There is nothing to redo: no turn in {place} is undone.")
    raise UsageError(f"There is nothing to undo: no earlier turn has changed files in {place}.")


def _undos(
    snapshots: Snapshots, histories: dict[Path, FileHistory], selection: Selection, with_inherited: bool
) -> Iterator[_Proposal]:
    """Yield an undo for each turn, of any of these sessions, that has something to take back, the latest first."""
    horizon = snapshots.objects.horizon()
    turns = [(turn, log) for log, history in histories.items() for turn in history.turns_since(horizon)]
    for turn, log in sorted(turns, key=lambda row: (row[0].at, row[0].number), reverse=True):
        if turn.inherited and not with_inherited:
            continue
        standing = patches.by_path(logged.edit for logged in turn.edits if not logged.taken_back)
        if turn.lost or any(map(patches.runs, standing.values())):
            proposal = _taking_back(snapshots, log, turn.title, [turn], selection)
            if not turn.undone or proposal.reversal.edits:  # what an earlier undo had to leave may be possible now
                yield proposal


def _redos(snapshots: Snapshots, histories: dict[Path, FileHistory]) -> Iterator[_Proposal]:
    horizon = snapshots.objects.horizon()
    undos = [
        (undo, log) for log, history in histories.items() for undo in list(history.undos.values()) if undo.at >= horizon
    ]
    for undo, log in sorted(undos, key=lambda row: (row[0].at, row[0].seq), reverse=True):
        reversal = reverse(snapshots, undo.edits, Selection.of_all(undo.edits), "the undo", undo.at)
        # A conversation that has gone on since the rewind is not given up for the old one.
        with_chat = undo.conversation_at and not any(
            isinstance(event, ev.TurnStarted) for event in Journal(log, visitor=True).read(undo.seq)
        )
        if undo.turns or with_chat or reversal.edits:
            record = ev.Redone(undo.seq, tuple(reversal.blocked), conversation_at=undo.seq - 1 if with_chat else 0)
            yield _Proposal(log, undo.title, reversal, record, (), undo.made, undo.removed)


def _rewind(snapshots: Snapshots, journal: Journal, request: Rewind) -> _Proposal:
    """Work out how to take the files, the conversation or both back to the start of a turn."""
    start = find_turn(turns_of(journal.read()), request.turn)
    horizon = snapshots.objects.horizon()
    turns = [turn for turn in journal.state.files.turns_since(0) if request.files and turn.number >= start.number]
    title = headline(start.message) or f"Turn {start.number}"
    kept = [turn for turn in turns if turn.at >= horizon]
    proposal = _taking_back(snapshots, journal.path, title, kept, Selection.of(request))
    dropped = [turn for turn in turns if turn.at < horizon and turn.edits]
    proposal.lost = [*proposal.lost, *(f"The checkpoint of turn {turn.number} is no longer kept." for turn in dropped)]
    proposal.record = replace(proposal.record, conversation_at=start.seq - 1 if request.chat else 0)
    return proposal


def _taking_back(
    snapshots: Snapshots, log: Path, title: str, turns: Sequence[TurnFiles], selection: Selection
) -> _Proposal:
    """Work out the edits and the log's record that would take back these turns. Nothing is written yet."""
    standing = patches.in_order(logged for turn in turns for logged in turn.edits if not logged.taken_back)
    began = min((turn.at for turn in turns), default=0.0)
    reversal = reverse(snapshots, [logged.edit for logged in standing], selection, "the agent's change", began)
    taken = [logged.index for logged in standing if reversal.takes_back(logged.edit)]
    spare, wanted = _folders_to_mend(snapshots.root, turns)
    made = sorted(wanted.union(missing_folders(snapshots.root, reversal.edits)))
    record = ev.Undone(title, tuple(turn.number for turn in turns), tuple(taken), tuple(sorted(spare)), tuple(made))
    lost = [problem for turn in turns if not turn.undone for problem in turn.lost]
    return _Proposal(log, title, reversal, record, lost, spare, wanted)


def _folders_to_mend(root: Path, turns: Sequence[TurnFiles]) -> tuple[set[str], set[str]]:
    """Return the folders that some turns made and that are still there, and those that they removed and are not."""
    made: set[str] = set()
    removed: set[str] = set()
    for turn in sorted(turns, key=lambda turn: turn.number):
        removed |= turn.removed_folders - made
        made |= turn.folders - removed
    needed = removed.union(*map(folders_of, removed))
    spare = {folder for folder in made if os.path.isdir(root / folder)}
    return spare, {folder for folder in needed if not os.path.isdir(root / folder)}


def _carry_out(snapshots: Snapshots, journal: Journal, proposal: _Proposal) -> None:
    root, edits = snapshots.root, tuple(proposal.reversal.edits)
    if proposal.record.conversation_at:
        journal.own()
    if not (edits or proposal.spare_folders or proposal.wanted_folders):
        journal.commit(proposal.record)
        return
    mark = WritingMark(snapshots.state, journal.path)
    try:
        swap(snapshots, journal, edits, replace(proposal.record, edits=edits))
    except OSError as error:
        rest = "Run it again once that is mended." if journal.state.files.swap else "No file was changed."
        raise UsageError(f"That did not work: {error.strerror or error}. {rest}") from None
    finally:
        mark.release(finished=not journal.state.files.swap)
    remove_empty(root, proposal.spare_folders)
    for folder in sorted(proposal.wanted_folders):
        with suppress(OSError):  # it is there, or something else has taken its name
            if not behind_link(root / folder):
                (root / folder).mkdir()


def _describe(snapshots: Snapshots, proposal: _Proposal, is_redo: bool) -> Restoration:
    def changes(edits: list[FileEdit]) -> tuple[Change, ...]:
        """Each as the agent made it."""
        pairs: list[Pair] = [(edit.before, edit.after) if is_redo else (edit.after, edit.before) for edit in edits]
        rows = zip(edits, pairs, patches.hunks(snapshots.objects, pairs), strict=True)
        return tuple(patches.describe([edit], pair, body) for edit, pair, body in rows)

    reversal = proposal.reversal
    problems = [*proposal.lost, *(f"{path} {why}." for path, why in sorted(reversal.blocked.items()))]
    if proposal.is_stuck and reversal.absent:
        problems.append("The turn's change is not in its files. If it is in a stash, bring that back first.")
    return Restoration(
        proposal.title,
        changes(reversal.edits),
        changes(reversal.unsure),
        tuple(dict.fromkeys(map(encodable, problems))),
        stuck=proposal.is_stuck,
        conversation=bool(proposal.record.conversation_at),
    )
