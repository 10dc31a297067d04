"""Answers one call of the hook: takes the tree at a prompt, and has what changed proved at a stop.

The user waits for this at every prompt, so the engine is imported only once something has changed.
"""

import logging
import os
from pathlib import Path
from typing import TYPE_CHECKING

from sisyphus_agents.changes.lasting_snapshots import LastingSnapshots
from sisyphus_agents.changes.snapshots import NoSnapshot
from sisyphus_agents.config.other_agents import BOOKKEEPING, OtherAgent
from sisyphus_agents.config.places import Places
from sisyphus_agents.engine.hook.calls import Answer, Stop, UserPromptSubmit, read_call
from sisyphus_agents.engine.hook.conversations import Conversation, Conversations, Moment, Turn
from sisyphus_agents.git.layout import layout_of
from sisyphus_agents.protocol.errors import Refusal, UsageError
from sisyphus_agents.protocol.limits import PROMPT_BYTES
from sisyphus_agents.protocol.text import clip, headline

if TYPE_CHECKING:
    from sisyphus_agents.engine.hook.session_log import SessionLog

_logger = logging.getLogger(__name__)


def answer(agent: OtherAgent, given: bytes, *, review: bool = False) -> Answer:
    """Raises nothing, since a fault of ours must not stand in the other agent's way."""
    if os.environ.get("SISYPHUS_AGENT"):  # one of our own sessions started this agent, and proves its work
        return Answer()
    try:
        return _answer(agent, given, review)
    except (UsageError, Refusal, OSError, NoSnapshot) as error:
        reason = str(error)
    except Exception as error:
        _logger.exception("The hook failed")
        reason = f"an unforeseen fault ({type(error).__name__}: {error})"
    return Answer(f"This turn is not proved: {headline(reason, 500).rstrip('.')}.")


def _answer(agent: OtherAgent, given: bytes, review: bool) -> Answer:
    call = read_call(given)
    if call.agent_id:
        return Answer()
    here = Places.find(Path(call.cwd))
    conversations = Conversations(here.data, agent.name, call.session_id)
    with conversations.locked():
        conversation = conversations.load()
        if isinstance(call, UserPromptSubmit) and not (conversation and _is_still_in(Path(conversation.root), here)):
            conversations.drop_old()
            conversation = Conversation(str(here.cwd), str(here.root))
        if not conversation:  # the hook was installed in the middle of this turn
            return Answer()
        places = here if str(here.cwd) == conversation.cwd else here.at(Path(conversation.cwd))
        hook = _Hook(agent, conversations, conversation, LastingSnapshots(places, BOOKKEEPING))
        try:
            return hook.at_stop(call, review) if isinstance(call, Stop) else hook.at_prompt(call)
        finally:
            conversations.save(conversation)


def _is_still_in(root: Path, here: Places) -> bool:
    """A submodule is part of the workspace around it. A worktree is a workspace of its own, wherever it lies."""
    if here.root == root:
        return True
    layout = layout_of(here.root)
    return here.root.is_relative_to(root) and os.path.exists(root / ".git") and layout.own == layout.shared


class _Hook:
    def __init__(
        self, agent: OtherAgent, conversations: Conversations, conversation: Conversation, snapshots: LastingSnapshots
    ) -> None:
        self._agent = agent
        self._conversations = conversations
        self._conversation = conversation
        self._snapshots = snapshots

    def at_prompt(self, call: UserPromptSubmit) -> Answer:
        conversation = self._conversation
        earlier = conversation.turn
        conversation.turn = None
        try:
            now = self._look()
        except NoSnapshot as error:
            is_news = conversation.problem != str(error)
            conversation.problem = str(error)
            return Answer(f"Changes are not proved here, because {error}." if is_news else "")
        conversation.problem = ""
        conversation.turn = Turn(now, clip(call.prompt, PROMPT_BYTES), call.transcript_path)
        if earlier and earlier.is_working and earlier.start.snapshot.tree != now.snapshot.tree:
            with self._session_log() as log:
                conversation.owes_proof |= log.record_interrupted(earlier, now)
        self._snapshots.pin(self._conversations.name, now.snapshot.tree)
        return Answer()

    def at_stop(self, call: Stop, review: bool) -> Answer:
        turn = self._conversation.turn
        # With no prompt, and no hook that sent the agent back, what has changed since its last stop is the user's.
        if not turn or not (turn.is_working or call.stop_hook_active):
            return Answer()
        turn.is_working = False
        try:
            now = self._look()
            if now.snapshot.tree != turn.start.snapshot.tree or self._conversation.owes_proof:
                return self._record_and_prove(turn, now, call.last_assistant_message or "", review)
            return Answer(turn.take_verdict())
        finally:
            turn.prompt = ""
            if not turn.is_working:
                self._snapshots.unpin(self._conversations.name)

    def _record_and_prove(self, turn: Turn, now: Moment, reply: str, review: bool) -> Answer:
        from sisyphus_agents.engine.hook.verdicts import judge

        others = self._conversations.other_turns_in(self._snapshots.root)
        is_shared = any(other.was_active_since(turn.start.snapshot.time) for other in others)
        with self._session_log() as log:
            edits = log.record(turn, now, reply, is_shared=is_shared)
            turn.start = now
            if not (edits or self._conversation.owes_proof):
                return Answer(turn.take_verdict())
            self._conversation.owes_proof = False
            self._conversations.save(self._conversation)  # the checks take long, and a kill may come
            return judge(log, turn, edits, review=review)

    def _look(self) -> Moment:
        if not os.path.exists(self._snapshots.root / ".git"):
            raise NoSnapshot("this is not a git repository")
        reflog_mark = self._snapshots.head_moves.mark()
        return Moment(self._snapshots.take(), reflog_mark)

    def _session_log(self) -> "SessionLog":
        from sisyphus_agents.engine.hook.session_log import SessionLog

        return SessionLog(self._agent, self._conversation, self._snapshots)
