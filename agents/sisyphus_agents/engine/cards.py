"""Sessions in brief. A card is kept for each log, so that a list need not read the logs."""

import os
from contextlib import suppress
from pathlib import Path
from typing import get_args

import msgspec
from msgspec.structs import replace

from sisyphus_agents.changes.branch_history import find_log
from sisyphus_agents.changes.branch_work import read_record
from sisyphus_agents.changes.branches import Branch
from sisyphus_agents.config.places import Places
from sisyphus_agents.config.sockets import is_listening, socket_path
from sisyphus_agents.engine.located import at_present_folders, places_of
from sisyphus_agents.engine.titles import what_was_done
from sisyphus_agents.orchestration.task import task_verdict
from sisyphus_agents.protocol.board import Card, SessionState, Shipment, TurnOutcome
from sisyphus_agents.protocol.data import Data
from sisyphus_agents.protocol.errors import UsageError
from sisyphus_agents.protocol.records import MAIN
from sisyphus_agents.protocol.text import encodable, headline
from sisyphus_agents.store import index
from sisyphus_agents.store.journal import Journal
from sisyphus_agents.store.judgements import PROOF_STATUSES
from sisyphus_agents.store.state import State

_CLOSED_ON_BOARD = 50
_CARD_VERSION = 2
_KILLED = "the program stopped"


class _Kept(Data, frozen=True):
    size: int  # of the log that it was made from
    card: Card
    version: int  # an earlier release's card has none, so it is made again


def card_of(log: Path, state: State, is_open: bool) -> Card:
    """Return the board's summary of a session: its title, its outcome, the size of its change and its cost."""
    about = index.describe(log)
    changes = [*state.earlier_changes, *state.changes]
    outcome = outcome_of(log, state)
    started = state.started or index.header(log)
    card = Card(
        id=about.id,
        title=state.name or about.title,
        preset=about.preset,
        updated=about.updated,
        state="idle" if is_open else "closed",
        status=outcome.status if state.turn else None,
        cwd=started.cwd,
        reason=outcome.reason or headline(outcome.text, 200),
        files=len({change.path for change in changes}),
        added=sum(change.added for change in changes),
        removed=sum(change.removed for change in changes),
        changed_at=state.files.edits[-1].at if state.files.edits else 0.0,
        cost=outcome.cost,
        worktree=started.worktree,
        landed_status=state.landed.status if state.landed else None,
        done="" if state.name else what_was_done(log, state),
        ran_in=started.ran_in,
    )
    return _in_mid_turn(card, state) if is_open and state.in_turn else _of_whole_change(card, state)


def _of_whole_change(card: Card, state: State) -> Card:
    """Return the card with the verdict on the task. A turn that was cut off, or that waits, is more pressing news."""
    if card.status not in ("answered", *PROOF_STATUSES):
        return card
    if not (verdict := task_verdict(state)):
        was_undone = card.status != "answered" and any(logged.taken_back for logged in state.files.edits)
        return replace(card, status="answered", reason="its change was undone") if was_undone else card
    card = replace(card, status=verdict.status, reason=verdict.reason)
    if verdict.commit and (shipped := state.shipments[-1]).is_pushed:
        return replace(card, shipment=Shipment(shipped.branch, shipped.commit, shipped.address))
    return card


def _in_mid_turn(card: Card, state: State) -> Card:
    """Return the card with what its session is doing or waiting for, in place of a verdict."""
    if asked := next(iter(state.asks.values()), None):
        return replace(card, state="waiting", status=None, asked=asked, reason=asked.title)
    if state.plan and state.plan.stage == "awaiting":
        return replace(card, state="waiting", status=None, reason="Approve the plan")
    return replace(card, state="working", status=None, reason=headline(state.threads[MAIN].last_text, 200))


def outcome_of(log: Path, state: State) -> TurnOutcome:
    """Of its latest turn. One that never ended was cut off."""
    ended, text = state.ended, state.threads[MAIN].last_text
    cost = None if state.unpriced else round(state.cost, 6)
    if state.in_turn or not ended:
        return TurnOutcome(log.stem, "interrupted", text, _KILLED, cost)
    return TurnOutcome(log.stem, ended.status, ended.text or text, ended.reason, cost, state.evidence.proof)


def keep(places: Places, log: Path, card: Card, size: int) -> None:
    path = _path(places, log)
    with suppress(OSError, UnicodeEncodeError):  # without it, the log is read
        path.parent.mkdir(mode=0o700, exist_ok=True)
        draft = path.with_suffix(f".{os.getpid()}")
        draft.write_bytes(msgspec.json.encode(_Kept(size, card, _CARD_VERSION)))
        draft.replace(path)


def retitle(places: Places, log: Path, title: str) -> None:
    if kept := _kept(places, log):
        keep(places, log, replace(kept.card, title=title, done=""), kept.size)


def drop(places: Places, log: Path) -> None:
    _path(places, log).unlink(missing_ok=True)


def read_card(places: Places, log: Path) -> Card:
    is_open, status = is_listening(socket_path(places, log.stem)), log.stat()
    try:
        kept = _kept(places, log)
        if kept and _is_current(kept, status.st_size, is_open):
            card = kept.card
        else:
            card = card_of(log, Journal(log, visitor=True).state, is_open)
            if card.state in ("idle", "closed"):
                keep(places, log, card, status.st_size)
        return _with_landing(places, log, replace(card, updated=status.st_mtime))
    except UsageError as error:
        return Card(log.stem, "", "", status.st_mtime, "closed", None, "", problem=encodable(str(error)))


def _is_current(kept: _Kept, log_size: int, is_open: bool) -> bool:
    """A host keeps the card of its running turn up to date. Between turns, other processes add to the log too."""
    if is_open == (kept.card.state == "closed"):
        return False
    return kept.card.state in ("working", "waiting") or kept.size == log_size


def of_folder(places: Places) -> list[Card]:
    """Newest first. A damaged one is listed with its problem."""
    return at_present_folders(places, [read_card(places, log) for log in index.paths(places)])


def board(places: Places) -> list[Card]:
    """Those that wait for the user first, then those at work, then by time."""
    logs = index.paths_everywhere(places)
    wanted = {path.stem for path in socket_path(places, "").parent.glob("*.sock")}
    for record in places.data.glob("projects/*/branch-records/*.json"):
        with suppress(UsageError):  # its sessions are still listed while they are recent
            wanted.update(read_record(record).sessions)
    cards = [read_card(places, log) for n, log in enumerate(logs) if n < _CLOSED_ON_BOARD or log.stem in wanted]
    order = get_args(SessionState)
    return sorted(
        at_present_folders(places, cards),
        key=lambda card: (min(order.index(card.state), 2), card.landing != "unlanded" or bool(card.shipment)),
    )


def _with_landing(places: Places, log: Path, card: Card) -> Card:
    if not card.worktree:
        return card
    branch = Branch(places_of(places, log), card.worktree)
    if not (branch.exists and card.id in (record := branch.record).sessions):
        return replace(card, landing="gone")
    landing_log = find_log(places, record.landing_session)
    was_undone = landing_log and not read_card(places, landing_log).files
    if card.changed_at > record.landed_at or was_undone:
        return replace(card, landing="unlanded")
    return replace(card, landing="landed" if record.landed_at else "")


def _kept(places: Places, log: Path) -> _Kept | None:
    try:
        return msgspec.json.decode(_path(places, log).read_bytes(), type=_Kept)
    except (OSError, msgspec.DecodeError):
        return None


def _path(places: Places, log: Path) -> Path:
    return places.data / "cards" / f"{log.stem}.json"
