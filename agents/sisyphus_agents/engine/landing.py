"""Lands a session's worktree in the workspace, hands a conflict back to its agent, or discards it."""

import asyncio
import os
from collections.abc import Iterable
from contextlib import ExitStack, closing
from pathlib import Path

from msgspec.structs import replace

from sisyphus_agents.changes.branch_history import find_log
from sisyphus_agents.changes.branch_merge import BranchMerge, CatchUp, Landing
from sisyphus_agents.changes.branches import Branch
from sisyphus_agents.changes.merged_in import BY_MERGE
from sisyphus_agents.changes.merging import write_merge
from sisyphus_agents.changes.recorder import Recorder
from sisyphus_agents.config.places import Places
from sisyphus_agents.engine.cards import read_card
from sisyphus_agents.engine.located import places_of
from sisyphus_agents.loop.runtime import to_the_end
from sisyphus_agents.orchestration.hub import Hub
from sisyphus_agents.proof.findings import NOWHERE, finding
from sisyphus_agents.proof.verdict import Facts, Verdict
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.board import WorktreeState, some
from sisyphus_agents.protocol.errors import Refusal, UsageError
from sisyphus_agents.protocol.proof import Finding
from sisyphus_agents.protocol.records import MAIN, Evidence, Status
from sisyphus_agents.protocol.text import encodable
from sisyphus_agents.store import index
from sisyphus_agents.store.journal import Journal

_STOPPED: dict[Status, str] = {
    "interrupted": "was interrupted",
    "limit": "was cut off by a limit",
    "error": "was cut off by an error",
}


def inspect(places: Places, id: str, even_if_gone: bool = False) -> WorktreeState:
    branch, log = _resting_branch(places, id)
    state = WorktreeState(branch.name, str(branch.origin.root), str(branch.origin.cwd))
    if even_if_gone and not branch.exists:
        return replace(state, ignored=_shown(branch.remains))
    if not branch.origin.root.is_dir():
        if even_if_gone:  # with no repository to compare with, any of its files may be the only copy
            return replace(state, ignored=_shown(sorted(set(os.listdir(branch.root)) - {".git"})))
        raise UsageError(f"The project {branch.origin.root} was moved or deleted. The work is in {branch.root}.")
    branch.require()
    with branch.work.merging() as merge:
        return _describe(branch, log, merge, merge.landing(branch.name))


def discard(places: Places, id: str, unlanded_too: bool) -> str:
    branch, _ = _resting_branch(places, id, closed=True)
    if not unlanded_too and (loss := inspect(places, id, even_if_gone=True).loss_text):
        raise Refusal(loss)
    branch.discard()
    return encodable(f"The worktree {branch.name} is deleted.")


def land(hub: Hub, id: str) -> None:
    """Start a turn that merges another session's worktree into this workspace, and then proves the result."""
    runtime = hub.runtime
    branch, log = _resting_branch(runtime.config.places, id)
    if branch.origin.root != runtime.workspace.root:
        raise Refusal(f"The worktree {branch.name} was made from {branch.origin.root}, and lands only there.")
    if runtime.mode == "read-only":
        raise Refusal("Permissions are read-only, so nothing can be landed.")
    runtime.rights.require_no_planning()
    hub.turns.require_rest()
    held = ExitStack()
    held.enter_context(branch.landing())

    def write(recorder: Recorder) -> WorktreeState:
        branch.require()
        with branch.work.merging() as merge:
            landing = merge.landing(branch.name)
            state = _describe(branch, log, merge, landing)
            if landing.transfer and landing.edits and not landing.conflicts:
                session = runtime.journal.path.stem
                branch.work.note_transfer(merge, landing.transfer, session, runtime.state.turn)
                write_merge(recorder, landing.edits)
                branch.work.note_landed(session)
            return state

    async def work() -> Facts:
        with held:  # until it is proved, or the next landing would be proved with it
            state = await to_the_end(runtime.workspace.ledger.run(write))
            for warning in state.warnings:
                runtime.emit(ev.Notice(warning, "warning"))
            if state.conflicts:
                return Facts(stop=Verdict("failed", state.conflict_text))
            for note in [state.landed_text, *state.omissions] if state.paths else [state.nothing_text]:
                runtime.emit(ev.Notice(note))
            return await _prove_landing(hub, log, state)

    async def work_and_note() -> Facts:
        facts = await work()
        verdict = hub.turns.verdict(facts)
        if verdict.status != "answered" and not facts.stop:
            await asyncio.to_thread(_note_in_task, log, ev.Landed(verdict.status, verdict.reason))
        return facts

    hub.turns.perform(f"Land {branch.name}", work_and_note)


def _note_in_task(log: Path, landed: ev.Landed) -> None:
    with closing(Journal(log, visitor=True)) as journal:
        journal.emit(landed)


async def _prove_landing(hub: Hub, log: Path, landed: WorktreeState) -> Facts:
    """Prove the workspace, and add the doubts that the work had in its worktree."""
    runtime = hub.runtime
    theirs = await asyncio.to_thread(lambda: Journal(log, visitor=True).state)
    for event in theirs.waivers.as_events():
        runtime.emit(event)
    if examples := tuple(replace(example, turn=runtime.state.turn) for example in theirs.standing_examples):
        runtime.emit(ev.ExamplesJudged(examples))
    runtime.rights.user_spoke(grants=True)
    facts = await hub.evidence.verify(regardless=True, review=False)
    if not (facts.evidence and (proof := facts.evidence.proof)):
        return replace(facts, unfinished=facts.unfinished or landed.cut_off)
    doubts = _unanswered(theirs.evidence, facts.evidence)
    if landed.cut_off:
        doubts.insert(0, finding("unfinished", NOWHERE, landed.cut_off, about=landed.name))
    hub.evidence.proving.update(proof=replace(proof, findings=(*proof.findings, *doubts)))
    return replace(facts, evidence=runtime.state.evidence)


def _describe(branch: Branch, log: Path, merge: BranchMerge, landing: Landing) -> WorktreeState:
    return WorktreeState(
        branch.name,
        str(branch.origin.root),
        str(branch.origin.cwd),
        paths=_shown(edit.path for edit in landing.edits),
        conflicts=_shown(landing.conflicts),
        ignored=_shown(sorted({*landing.left_out, *branch.work.ignored_work(merge)})),
        withheld=_shown(landing.withheld),
        folder=encodable(str(branch.root)),
        branch=encodable(merge.project.branch),
        made_from=encodable(merge.history.made_from),
        cut_off=_cut_off(branch, log),
    )


def _cut_off(branch: Branch, log: Path) -> str:
    """Say how the work was stopped before its end, or nothing. The session that worked last there counts too."""
    latest = max([log, *_logs_of(branch)], key=os.path.getmtime)
    for card in (read_card(branch.origin, path) for path in (log, latest)):
        if card.status in _STOPPED:
            cause = f" ({card.reason})" if card.reason else ""
            return f"the last turn of session {card.id} {_STOPPED[card.status]}{cause}"
    return ""


def _shown(paths: Iterable[str]) -> tuple[str, ...]:
    return tuple(map(encodable, paths))


def _unanswered(there: Evidence, here: Evidence) -> list[Finding]:
    """What stood against the change in its worktree, and what the proof here has not looked at again."""
    doubts = [one for one in there.findings if one.kind in ("disputed", "unfinished")]
    run = {word for check in here.checks for word in (check.name, check.command)}
    for check in there.checks:
        if check.state == "failed" and not check.waived and run.isdisjoint((check.name, check.command)):
            text = f"`{check.command}` failed in the worktree, and is no check here"
            doubts.append(finding("unfinished", NOWHERE, text, about=check.command))
    return doubts


def catch_up(hub: Hub) -> None:
    runtime = hub.runtime
    if not (runtime.state.started and (name := runtime.state.started.worktree)):
        raise Refusal("This session has no worktree.")
    branch = Branch(runtime.config.places, name)

    def write(recorder: Recorder) -> CatchUp:
        with branch.work.merging() as merge:
            planned = merge.catch_up(BY_MERGE)
            if planned.transfer and planned.conflicts:
                branch.work.note_transfer(merge, planned.transfer, runtime.journal.path.stem, runtime.state.turn)
                write_merge(recorder, planned.edits)
            return planned

    async def work() -> Facts | None:
        done = await to_the_end(runtime.workspace.ledger.run(write))
        if done.stuck:
            advice = "Each is binary, huge or ignored, or something is in its way. Make both sides alike by hand"
            runtime.emit(ev.Notice(f"These conflicts cannot be handed over: {some(done.stuck)}. {advice}.", "warning"))
        if not done.conflicts:
            return Facts(summary="there is no conflict to hand over")
        runtime.rights.user_spoke(grants=True)
        runtime.tell(MAIN, "user", _request_to_settle(done), f"Settle the conflicts in {some(done.conflicts)}")
        return None

    hub.turns.perform("Settle the conflicts", work)


def _request_to_settle(done: CatchUp) -> str:
    lines = [
        "Your work conflicts with changes made since in the main workspace. All of those changes are now merged into "
        "your files, with no commit. Settle the conflicts in the files below: keep the purpose of both sides, and "
        "remove the conflict markers. Then see that your work still fits the rest of what has changed.",
        *(f"- {path}" for path in done.conflicts),
        *done.messages,
    ]
    return encodable("\n".join(lines))


def _logs_of(branch: Branch) -> list[Path]:
    sessions = branch.record.sessions if branch.exists else ()
    return [log for session in sessions if (log := find_log(branch.origin, session))]


def _resting_branch(places: Places, id: str, *, closed: bool = False) -> tuple[Branch, Path]:
    log = index.find_anywhere(places, id)
    if not (name := index.header(log).worktree):
        raise UsageError(f"Session {log.stem} has no worktree: its changes are in its folder already.")
    branch = Branch(places_of(places, log), name)
    if branch.exists and log.stem not in branch.record.sessions:
        raise UsageError(f"The worktree of session {log.stem} is gone, and another has its name now.")
    for card in (read_card(places, other) for other in _logs_of(branch)):
        if card.state in ("working", "waiting") or (closed and card.state == "idle"):
            how = "is open in it. Close that first" if card.state == "idle" else "is at work in it. Wait, or stop it"
            raise Refusal(f"The worktree {name} is in use: session {card.id} {how}.")
    return branch, log
