"""What can be done without opening a session: list, name, export, diff, undo, rewind and fork."""

from contextlib import closing
from pathlib import Path

from sisyphus_agents.changes import logs, patches, undo
from sisyphus_agents.changes.branches import Branch
from sisyphus_agents.changes.objects import Objects
from sisyphus_agents.changes.recovery import recover
from sisyphus_agents.changes.snapshots import Snapshots
from sisyphus_agents.config.places import Places
from sisyphus_agents.engine import cards
from sisyphus_agents.engine.located import places_of
from sisyphus_agents.loop import wording
from sisyphus_agents.proof.render.text import evidence_text
from sisyphus_agents.protocol.branch import current_branch, turns_of
from sisyphus_agents.protocol.commands import Rewind, Undo
from sisyphus_agents.protocol.errors import UsageError
from sisyphus_agents.protocol.files import Pair
from sisyphus_agents.protocol.plans import plan_text
from sisyphus_agents.protocol.records import MAIN, Restoration, SessionInfo, TurnInfo
from sisyphus_agents.protocol.text import printable
from sisyphus_agents.store import index, log
from sisyphus_agents.store.fork import fork as copy_log
from sisyphus_agents.store.journal import Journal
from sisyphus_agents.store.narrative import Narrative
from sisyphus_agents.store.search import search
from sisyphus_agents.store.state import State


def sessions(places: Places, words: str = "") -> list[SessionInfo]:
    """This folder's, newest first. A damaged one is listed with its problem."""
    return search(index.paths(places), words)


def rename(places: Places, id: str, name: str) -> None:
    """An open session learns of it when it next writes to its log."""
    with closing(Journal(path := index.find_anywhere(places, id), visitor=True)) as journal:
        journal.emit(index.naming(name))
    cards.retitle(places, path, journal.state.name or index.describe(path).title)


def export(places: Places, id: str) -> str:
    """A session as Markdown, lanes and evidence included."""
    path, state, story = index.find_anywhere(places, id), State(), Narrative()
    for event in current_branch(list(log.read(path))):
        state.apply(event)
        story.apply(event)
    about = index.describe(path)
    parts = [
        f"# {state.name or about.title or about.id}",
        f"Session {about.id}, preset {about.preset}.",
        *story.of(MAIN),
    ]
    for id, lane in state.lanes.items():
        parts += [f"## Lane {id}", f"{lane.state.capitalize()}, on {lane.started.model}.", *story.of(id)]
    if state.plan and state.plan.steps:
        parts += [f"## Plan ({state.plan.stage})", "##" + plan_text(state.plan)]
        for review in state.plan.reviews:
            parts += [f"Review of revision {review.revision}: {review.verdict or 'no verdict'}"]
            parts += [wording.findings_text(review.findings)]
    if evidence := evidence_text(state.evidence):
        parts += ["## Evidence", evidence]
    return printable("\n\n".join(filter(None, parts))) + "\n"


def turns(places: Places, id: str | None) -> list[TurnInfo]:
    """With no id, here and below: the latest session."""
    return turns_of(log.read(_log_of(places, id)))


def diff(places: Places, id: str | None, turn: int | None = None) -> bytes:
    """The agents' changes that stand, as a patch."""
    return patches.patch(*_net_changes(places, id, turn))


def _net_changes(places: Places, id: str | None, turn: int | None) -> tuple[Objects, dict[str, Pair]]:
    path = _log_of(places, id)
    snapshots = Snapshots(own := places_of(places, path), own.root)
    recover(snapshots)
    state, objects = Journal(path, visitor=True).state, snapshots.objects
    if turn is not None and not 0 < turn <= state.turn:
        raise UsageError(f"This session has no turn {turn}. Its last is {state.turn}.")
    wanted, horizon = [one for one in state.files.turns_since(0) if turn in (None, one.number)], objects.horizon()
    if dropped := [one.number for one in wanted if one.at < horizon and one.edits]:
        raise UsageError(f"The checkpoint of turn {dropped[-1]} is no longer kept. Name a later one with --turn.")
    work = patches.agents_work(edit for one in wanted for edit in one.edits)
    return objects, patches.net_changes(objects, work)


def restore(places: Places, request: Undo | Rewind, id: str | None, *, apply: bool = True) -> Restoration:
    """With no id, an undo or a redo looks at every session of the workspace."""
    if id is None and isinstance(request, Undo):
        return undo.restore(places, request, None, apply=apply)
    with closing(Journal(_log_of(places, id), visitor=True)) as journal:
        own = places_of(places, journal.path)
        if not own.project.is_dir():
            raise UsageError(f"The project is no longer at {own.project}. Run this where it is now.")
        if own.origin:
            Branch(own, index.header(journal.path).worktree).require()
        return undo.restore(own, request, journal, apply=apply)


def fork(places: Places, id: str | None, before_turn: int | None = None) -> str:
    origin = _log_of(places, id)
    places = places_of(places, origin)
    path, snapshots = index.new_path(places), Snapshots(places, places.root)
    recover(snapshots)
    copy_log(origin, path, before_turn)
    if snapshots.state.exists():
        logs.register(snapshots.state, path)  # so that pruning spares what it needs
    if places.origin and (branch := Branch(places, index.header(origin).worktree)).exists:
        branch.enter(path.stem)
    return path.stem


def _log_of(places: Places, id: str | None) -> Path:
    if not (path := index.latest(places) if id is None else index.find_anywhere(places, id)):
        raise UsageError("This folder has no session yet.")
    return path
