"""A session's whole change, and the one verdict on it that the board, the commit and the report all give.

Each turn's proof starts from the last green verdict. So the proof of the whole is put together from those of its parts.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from sisyphus_agents.changes import patches
from sisyphus_agents.changes.objects import Objects
from sisyphus_agents.proof.verdict import concluded
from sisyphus_agents.protocol.examples import Example
from sisyphus_agents.protocol.files import FileEdit, Pair
from sisyphus_agents.protocol.proof import GREEN, Proof
from sisyphus_agents.protocol.records import Evidence, Status
from sisyphus_agents.store.file_history import FileHistory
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
    evidence = _joined([judgement.evidence for judgement in deciding])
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
    unjudged = [
        (logged, turn.number)
        for turn in files.turns_since(0)
        for logged in turn.edits
        if logged.edit.path in paths and patches.is_agents(logged) and logged.edit.how != "check"
    ]
    deciding: list[Judgement] = []
    for judgement in reversed(judgements):
        rest = [(logged, turn) for logged, turn in unjudged if not judgement.covers(logged, turn)]
        # A later review or run of the checks has changed no file, but what it found still stands against the change.
        is_last_word = judgement is judgements[-1] and judgement.evidence.proof and judgement.status not in GREEN
        if len(rest) < len(unjudged) or is_last_word:
            deciding.insert(0, judgement)
        unjudged = rest
    return deciding, not unjudged


def _joined(parts: Sequence[Evidence]) -> Evidence:
    whole = Evidence()
    for part in parts:
        checks = {check.name: check for check in (*whole.checks, *part.checks)}
        proof = _proof_of_both(whole, part) if whole.proof and part.proof else part.proof or whole.proof
        whole = replace(part, checks=tuple(checks.values()), flags=_each_once(whole.flags, part.flags), proof=proof)
    return whole


def _proof_of_both(first: Evidence, second: Evidence) -> Proof:
    """Return the proof of two changes, one made after the other. Where both speak of a thing, the later holds."""
    earlier, later = first.proof, second.proof
    assert earlier and later
    run_again = {check.name for check in second.checks if check.by_test}
    still_fixed = set(earlier.fixed) - _tests_gone(earlier, later, run_again) - set(later.broken)
    tests = {test.name: test for test in later.tests}
    tests |= {test.name: test for test in earlier.tests if test.name in still_fixed}
    were_counted_again = any(check.name in run_again for check in first.checks)
    fixed = _each_once([name for name in earlier.fixed if name in still_fixed], later.fixed)
    return replace(
        later,
        fixed=fixed,
        passed=max(len(fixed), later.passed + (0 if were_counted_again else earlier.passed)),
        tests=tuple(tests.values()),
        findings=tuple({finding.id: finding for finding in (*earlier.findings, *later.findings)}.values()),
        examples=_examples_of_both(earlier, later),
        coverage=tuple({lines.path: lines for lines in (*earlier.coverage, *later.coverage)}.values()),
        still_failing=later.still_failing if were_counted_again else earlier.still_failing + later.still_failing,
        waived=later.waived if were_counted_again else earlier.waived + later.waived,
        fixed_checks=_each_once(earlier.fixed_checks, later.fixed_checks),
        not_measured=_each_once(earlier.not_measured, later.not_measured),
        not_run=_each_once(earlier.not_run, later.not_run),
        blind_spots=tuple(dict.fromkeys([*earlier.blind_spots, *later.blind_spots])),
        remarks=tuple(dict.fromkeys([*earlier.remarks, *later.remarks])),
        review=later.review or earlier.review,
        related_only=later.related_only or (earlier.related_only and not were_counted_again),
        is_partly_compared=earlier.is_partly_compared or later.is_partly_compared,
        is_prose=earlier.is_prose and later.is_prose,
    )


def _examples_of_both(earlier: Proof, later: Proof) -> tuple[Example, ...]:
    """To the later proof, the earlier change is old code. So an example that is still met keeps its first results."""
    examples = {example.id: example for example in earlier.examples}
    for example in later.examples:
        first = examples.get(example.id)
        if not (first and first.after == example.after == "passed"):
            examples[example.id] = example
    return tuple(examples.values())


def _tests_gone(earlier: Proof, later: Proof, run_again: set[str]) -> set[str]:
    """Return the tests that the later change is known to have removed. A large suite's list is cut short."""
    if later.related_only or len(later.tests) < later.passed:
        return set()
    listed = {test.name for test in later.tests}
    return {test.name for test in earlier.tests if test.check in run_again and test.name not in listed}


def _each_once(earlier: Iterable[str], later: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys([*earlier, *later]))
