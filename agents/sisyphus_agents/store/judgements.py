"""The verdicts of a session, each with the edits that it speaks for."""

from dataclasses import dataclass
from typing import get_args

from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.proof import ProofStatus
from sisyphus_agents.protocol.records import Evidence, Status
from sisyphus_agents.store.file_history import FileHistory, LoggedEdit

PROOF_STATUSES: tuple[Status, ...] = get_args(ProofStatus)


@dataclass(frozen=True)
class Judgement:
    status: Status
    reason: str
    evidence: Evidence
    turn: int
    at: float
    edits: frozenset[int]  # those that it judged, by their index
    logged: int  # how many edits the session had made by then
    taken_back: frozenset[int]  # those of them that were undone at the time
    commit: str = ""  # the one that was proved, if the change was shipped

    def covers(self, logged: LoggedEdit, turn: int) -> bool:
        # The edits of a format 1 session are logged when it is migrated, which is after their turn's verdict.
        was_migrated = turn == self.turn and logged.at < self.at and logged.index >= self.logged
        return logged.index in self.edits or was_migrated

    def still_holds(self, files: FileHistory) -> bool:
        """Say whether no undo or redo has since changed the files that it judged."""
        return _taken_back(files.edits[: self.logged]) == self.taken_back


class Judgements:
    def __init__(self) -> None:
        self.all: list[Judgement] = []  # oldest first

    def note_turn(self, ended: ev.TurnEnded, turn: int, evidence: Evidence, files: FileHistory) -> None:
        """Note a turn's verdict, which covers all that was changed since the last green one."""
        is_proved = ended.status in PROOF_STATUSES
        was_cut_off_at_work = ended.status != "answered" and turn in files.turns and files.turns[turn].edits
        if not (is_proved or was_cut_off_at_work):
            return
        edits = {logged.index for logged in files.unproved(0)}
        if self.all and self.all[-1].turn == turn and not self.all[-1].commit:  # its status is being revised
            edits |= self.all.pop().edits
        judgement = Judgement(
            ended.status,
            ended.reason,
            evidence if is_proved else Evidence(),
            turn,
            ended.at,
            frozenset(edits),
            len(files.edits),
            _taken_back(files.edits),
        )
        self.all.append(judgement)

    def note_shipment(self, shipped: ev.Shipped, files: FileHistory) -> None:
        """Note the proof of a commit that holds the whole change."""
        proof = shipped.evidence.proof
        assert proof
        judgement = Judgement(
            proof.status,
            proof.reason,
            shipped.evidence,
            turn=0,
            at=shipped.at,
            edits=frozenset(range(shipped.edits)),
            logged=shipped.edits,
            taken_back=_taken_back(files.edits[: shipped.edits]),
            commit=shipped.commit,
        )
        self.all.append(judgement)


def _taken_back(edits: list[LoggedEdit]) -> frozenset[int]:
    return frozenset(logged.index for logged in edits if logged.taken_back)
