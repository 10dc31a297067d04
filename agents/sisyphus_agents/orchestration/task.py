"""A session's whole change, and the one verdict on it that the board, the commit and the report all give.

Each turn's proof starts from the last green verdict. So the proof of the whole is put together from those of its parts.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from sisyphus_agents.changes import patches
from sisyphus_agents.changes.objects import Objects
from sisyphus_agents.proof.joining import joined
from sisyphus_agents.proof.verdict import concluded
from sisyphus_agents.protocol.files import FileEdit, Pair
from sisyphus_agents.protocol.proof import GREEN
from sisyphus_agents.protocol.records import Evidence, Status
from sisyphus_agents.store.file_history import FileHistory, LoggedEdit
from sisyphus_agents.store.judgements import Judgement
from sisyphus_agents.store.state import State

_CHANGED_SINCE = "files were changed, reverted or undone since the last proof"
_COMMITTED_UNPROVED = "a part of the change was committed before it was proved"


@dataclass(frozen=True)
class TaskVerdict:
    status: Status
    reason: str
    evidence: Evidence
    commit: str = ""  # the one that was proved, if nothing has changed since it was shipped

    @property
    def sentence(self) -> str:
        return f"{self.status}: {self.reason}" if self.reason else self.status


def standing_work(files: FileHistory) -> dict[str, list[FileEdit]]:
    """Return, by path, the agents' edits that were not taken back. It reads no file."""
    return patches.agents_work(files.edits[:])


def whole_change(objects: Objects, files: FileHistory) -> dict[str, Pair]:
    """Return each file without and with the session's work, as far as checkpoints are kept. Raises OSError."""
    horizon = objects.horizon()
    kept = [logged for logged in files.edits[:] if logged.at >= horizon]
    return patches.net_changes(objects, patches.agents_work(kept))


def task_verdict(state: State) -> TaskVerdict | None:
    """Return the verdict on the session's whole change, or None if no change of its stands. It reads no file."""
    if not (paths := standing_work(state.files).keys()):
        return None
    judgements = [judgement for judgement in state.judgements.all if judgement.still_holds(state.files)]
    deciding, is_all_judged = _deciding(judgements, state.files, set(paths))
    evidence = joined([judgement.evidence for judgement in deciding])
    if not is_all_judged:
        return TaskVerdict("unverified", _CHANGED_SINCE, replace(evidence, stale=True))
    *earlier, latest = deciding
    if latest.status not in GREEN or not earlier:
        return TaskVerdict(latest.status, latest.reason, evidence, "" if earlier else latest.commit)
    if any(judgement.status not in GREEN for judgement in earlier):
        return TaskVerdict("unverified", _COMMITTED_UNPROVED, evidence)
    evidence = concluded(evidence)
    if not evidence.proof:  # the first release kept none
        return TaskVerdict(latest.status, latest.reason, evidence)
    return TaskVerdict(evidence.proof.status, evidence.proof.reason, evidence)


def _deciding(judgements: Sequence[Judgement], files: FileHistory, paths: set[str]) -> tuple[list[Judgement], bool]:
    """Return the latest judgement of each standing edit, oldest first, and whether every edit has one."""
    unjudged = _agents_edits(files, paths)
    deciding: list[Judgement] = []
    for judgement in reversed(judgements):
        still_unjudged = [(logged, turn) for logged, turn in unjudged if not judgement.covers(logged, turn)]
        covers_any = len(still_unjudged) < len(unjudged)
        # A later review or run of the checks has changed no file, but what it found still stands against the change.
        is_last_word = judgement is judgements[-1] and judgement.evidence.proof and judgement.status not in GREEN
        if covers_any or is_last_word or (unjudged and _is_waived_review(judgement)):
            deciding.insert(0, judgement)
        unjudged = still_unjudged
    return deciding, not unjudged


def _is_waived_review(judgement: Judgement) -> bool:
    """Say whether it judged no new edit, and is green with findings waived. The report must still name those."""
    has_waived = any(finding.waived for finding in judgement.evidence.findings)
    return has_waived and not judgement.edits and judgement.status in GREEN


def _agents_edits(files: FileHistory, paths: set[str]) -> list[tuple[LoggedEdit, int]]:
    """Return the agents' edits of these files, each with its turn. What a check wrote is left out."""
    return [
        (logged, turn.number)
        for turn in files.turns_since(0)
        for logged in turn.edits
        if logged.edit.path in paths and patches.is_agents(logged) and logged.edit.how != "check"
    ]
