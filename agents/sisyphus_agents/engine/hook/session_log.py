"""Writes another agent's turns to a log like any session's, so that the board, diff, undo and ship serve them."""

import asyncio
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

from msgspec.structs import replace

from sisyphus_agents.changes import logs
from sisyphus_agents.changes.authors import Attribution, attribute
from sisyphus_agents.changes.commits import commits_since_last_turn
from sisyphus_agents.changes.interval import Interval
from sisyphus_agents.changes.ledger import Ledger
from sisyphus_agents.changes.neighbours import Neighbours
from sisyphus_agents.changes.pruning import prune
from sisyphus_agents.changes.snapshots import Snapshots
from sisyphus_agents.changes.windows import Window
from sisyphus_agents.config.layers import Config, load
from sisyphus_agents.config.options import Options
from sisyphus_agents.config.other_agents import OtherAgent
from sisyphus_agents.engine.hook.complaints import complaints_in
from sisyphus_agents.engine.hook.conversations import Conversation, Moment, Turn
from sisyphus_agents.engine.hook.transcripts import end_of_last_tool
from sisyphus_agents.git.reflog import Reflog
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.errors import UsageError
from sisyphus_agents.protocol.files import FileEdit
from sisyphus_agents.protocol.messages import Text, Usage
from sisyphus_agents.protocol.records import MAIN, Source
from sisyphus_agents.protocol.text import encodable, headline
from sisyphus_agents.store import index
from sisyphus_agents.store.journal import Journal
from sisyphus_agents.workspace.secrets import Secrets

_CLOCK_SLACK_SECONDS = 0.05


class SessionLog:
    """It is a visitor to the log, which the user may have open in the app. Each write leaves its turn ended."""

    def __init__(self, agent: OtherAgent, conversation: Conversation, snapshots: Snapshots) -> None:
        self.places = snapshots.places
        self.options = Options(cwd=self.places.cwd, unattended=True)
        self.config: Config = load(self.options)
        Secrets(self.config).sources.learn_nearby()
        self._agent = agent
        self._conversation = conversation
        self._snapshots = snapshots
        self.journal = self._open()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.journal.close()
        with suppress(FileNotFoundError):  # nothing was logged
            os.utime(self.journal.path)  # sessions are listed by this time, which a visitor leaves as it was
        prune(self._snapshots)

    def ledger(self) -> Ledger:
        return Ledger(self.places, self.places.root, self.journal)

    def record(self, turn: Turn, now: Moment, reply: str, *, is_shared: bool) -> Sequence[FileEdit]:
        """Log what the agent has changed, and return it. `is_shared`: another agent is at work in the folder."""
        found = self._attribute(turn.start, now)
        if is_shared:
            found.edits = [replace(edit, certainty="unsure") for edit in found.edits]
        if found.edits:
            self._write(turn, now, found, reply)
            self.journal.emit(ev.TurnEnded("unverified", reply, "the checks have not finished"))
        return found.edits

    def record_interrupted(self, turn: Turn, now: Moment) -> bool:
        """Log a turn that never stopped, and say whether it changed anything. The user may have done so since."""
        found = self._attribute(turn.start, now)
        if (ended := end_of_last_tool(turn.transcript)) is None:
            found.edits = [replace(edit, certainty="unsure") for edit in found.edits]
        else:
            latest = ended + _CLOCK_SLACK_SECONDS
            found.edits = [edit for edit in found.edits if _changed_at(self.places.root / edit.path) <= latest]
        if found.edits:
            self._write(turn, now, found, "")
            self.journal.emit(ev.TurnEnded("interrupted", reason="the next prompt came before it had stopped"))
        return bool(found.edits)

    def tell_agent(self, source: Source, text: str, label: str = "") -> None:
        id = self.journal.state.last_id + 1
        self.journal.emit(ev.MessageQueued(MAIN, id, source, text, label=label))
        self.journal.emit(ev.MessageDelivered(MAIN, id))

    def _open(self) -> Journal:
        """Go on in the conversation's log, unless that is gone or damaged, or our own agent is at work in it."""
        path = self.places.sessions / self._conversation.log
        if path.is_file():
            with suppress(UsageError):
                journal = Journal(path, self.config.mask, visitor=True)
                if not journal.state.in_turn:
                    return journal
        return Journal(index.new_path(self.places), self.config.mask, visitor=True)

    def _attribute(self, start: Moment, now: Moment) -> Attribution:
        """The agent's writes cannot be seen, so its turn counts as one command that is judged by timing."""
        interval = Interval.between(self._snapshots, start.snapshot, now.snapshot, start.reflog_mark)
        window = Window("command", MAIN, has_unseen_process=True)
        return attribute(interval, [window], Neighbours(self._snapshots.state, self.journal.path))

    def _write(self, turn: Turn, now: Moment, found: Attribution, reply: str) -> None:
        journal, snapshots = self.journal, self._snapshots
        if not (turn.number and turn.number == journal.state.turn):
            self._start(turn)
        made = snapshots.folders_in(now.snapshot.tree) - snapshots.folders_in(turn.start.snapshot.tree)
        lost = tuple(loss.text for loss in found.losses)
        edits = ev.EditsRecorded(turn.number, tuple(found.edits), tuple(sorted(made)), lost)
        journal.commit(edits, ev.HeadMoved(snapshots.tracking.head()))  # a commit in the turn was the agent's
        journal.emit(ev.FilesChanged(asyncio.run(self.ledger().changes())))
        if reply:
            journal.emit(ev.Replied(MAIN, self._agent.title, (Text(reply),), Usage(), 0.0, 0))

    def _start(self, turn: Turn) -> None:
        journal, state = self.journal, self.journal.state
        if not journal.seq:
            self.places.remember()
            self.places.sessions.mkdir(parents=True, exist_ok=True)
            started = ev.SessionStarted(ev.FORMAT_VERSION, journal.path.stem, encodable(str(self.places.cwd)))
            journal.emit(replace(started, ran_in=self._agent.title))
        if accepted := commits_since_last_turn(self._snapshots, state.files, self._head_at(turn.start)):
            journal.emit(accepted)
        turn.number = state.turn + 1
        turn.settled = complaints_in(state.evidence)
        journal.emit(ev.TurnStarted(turn.number, at=turn.start.snapshot.time / 10**9))
        if turn.prompt:
            self.tell_agent("user", turn.prompt)
        title = headline(self.config.mask.hide(turn.prompt)) or f"A turn of {self._agent.title}"
        journal.commit(ev.TurnCheckpoint(turn.number, title, turn.start.snapshot.tree))
        logs.register(self._snapshots.state, journal.path)
        self._conversation.log = journal.path.name

    def _head_at(self, moment: Moment) -> str:
        """Return the commit that was checked out then, or nothing if HEAD has not moved since."""
        moves = Reflog(self.places.root).moves_since(moment.reflog_mark)
        return moves[0].old if moves else ""


def _changed_at(path: Path) -> float:
    """A file that was deleted left its time on the folder that held it."""
    nearest = next(place for place in (path, *path.parents) if os.path.lexists(place))
    return nearest.lstat().st_ctime
