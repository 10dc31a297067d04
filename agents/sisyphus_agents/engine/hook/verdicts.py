"""Proves another agent's change, and decides whether the agent goes back to work or the user gets the verdict."""

import asyncio
from collections.abc import Sequence

from sisyphus_agents.engine.hook.calls import Answer
from sisyphus_agents.engine.hook.complaints import new_complaints
from sisyphus_agents.engine.hook.conversations import Turn
from sisyphus_agents.engine.hook.proving import HookProof
from sisyphus_agents.engine.hook.session_log import SessionLog
from sisyphus_agents.loop import wording
from sisyphus_agents.proof.change import Change
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.files import FileEdit
from sisyphus_agents.protocol.limits import CHECK_RETRIES
from sisyphus_agents.protocol.proof import GREEN, Proof
from sisyphus_agents.protocol.records import Evidence
from sisyphus_agents.protocol.text import clip

_MESSAGE_BYTES = 9_000  # the agents cut what a hook says at about 10,000 characters
_ADVICE = (
    "Fix the cause, not the check; all of them run again when you stop. "
    "If you cannot, or the user asked for this, change nothing more and tell the user plainly."
)


def judge(log: SessionLog, turn: Turn, edits: Sequence[FileEdit], *, review: bool) -> Answer:
    """Prove all that no green verdict has covered. `edits` are what the agent has changed since it was last judged."""
    journal = log.journal
    turn.verdict = ""
    change = Change(log.places.root, asyncio.run(log.ledger().unproved()))
    if not change.texts:
        journal.emit(ev.EvidenceChanged(Evidence()))
        journal.emit(ev.TurnEnded("answered", reason="the change was taken back"))
        return Answer()

    proof = HookProof(log.config, log.options, journal, change)
    journal.emit(ev.EvidenceChanged(asyncio.run(proof.run(review=review))))
    evidence = journal.state.evidence  # with its secrets masked
    assert evidence.proof
    journal.emit(ev.TurnEnded(evidence.proof.status, reason=evidence.proof.reason))

    verdict = f"{_for_user(evidence.proof, journal.path.stem)} {proof.warning}".strip()
    complaints = new_complaints(evidence, turn.settled)
    if not (edits and any(complaints)) or turn.returns >= CHECK_RETRIES:
        return Answer(verdict)
    if all(edit.is_unsure for edit in edits):
        return Answer(f"{verdict} It was not sent back, since the change may be someone else's.")

    failures = clip(wording.failures_text(evidence, *complaints), _MESSAGE_BYTES, "Run the command for all of it.")
    message = f"sisyphus ran this project's checks on your change. The work is not done.\n\n{failures}\n\n{_ADVICE}"
    log.tell_agent("program", message, evidence.proof.reason)
    turn.returns += 1
    turn.settled += complaints.doubts
    turn.verdict = verdict
    turn.is_working = True
    return Answer(for_agent=message)


def _for_user(proof: Proof, session: str) -> str:
    more = "" if proof.status in GREEN else f" `sisyphus report {session}` has the details."
    return f"{proof.sentence}.{more}"
