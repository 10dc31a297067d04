"""Lands a session's worktree in the workspace, hands a conflict back to its agent, or discards it."""

import asyncio
from contextlib import ExitStack
from pathlib import Path

from msgspec.structs import replace

from sisyphus_agents.changes.branches import Branch
from sisyphus_agents.changes.merging import common_base, merge_into, plan_merge
from sisyphus_agents.changes.recorder import Recorder
from sisyphus_agents.config.places import Places
from sisyphus_agents.engine.cards import read_card
from sisyphus_agents.engine.located import places_of
from sisyphus_agents.evidence.findings import finding
from sisyphus_agents.evidence.verdict import Facts, Verdict
from sisyphus_agents.loop.runtime import to_the_end
from sisyphus_agents.orchestration.hub import Hub
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.board import WorktreeState, some
from sisyphus_agents.protocol.errors import Refusal, UsageError
from sisyphus_agents.protocol.files import FileEdit
from sisyphus_agents.protocol.proof import Finding
from sisyphus_agents.protocol.records import MAIN, Evidence
from sisyphus_agents.protocol.text import count, encodable
from sisyphus_agents.store import index
from sisyphus_agents.store.journal import Journal


def inspect(places: Places, id: str, even_if_gone: bool = False) -> WorktreeState:
    branch, _ = _resting_branch(places, id)
    where = branch.name, str(branch.origin.root), str(branch.origin.cwd)
    if even_if_gone and not branch.exists:
        return WorktreeState(*where, ignored=tuple(map(encodable, branch.remains)))
    if not (even_if_gone or branch.origin.root.is_dir()):
        raise UsageError(f"The project {branch.origin.root} was moved or deleted. The work is in {branch.root}.")
    branch.require()
    pairs, ignored = branch.work.changes()
    edits, conflicts = plan_merge(branch.work.objects, branch.origin.root, pairs, MAIN, branch.record.brought)
    paths = (tuple(map(encodable, kind)) for kind in (sorted(edit.path for edit in edits), conflicts, ignored))
    return WorktreeState(*where, *paths)


def discard(places: Places, id: str, unlanded_too: bool) -> str:
    branch, _ = _resting_branch(places, id, closed=True)
    if not unlanded_too and (loss := inspect(places, id, even_if_gone=True).loss_text):
        raise Refusal(loss)
    branch.discard()
    return encodable(f"The worktree {branch.name} is deleted.")


def land(hub: Hub, id: str) -> None:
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
    notes: list[str] = []

    def merge(recorder: Recorder) -> Verdict | None:
        branch.require()
        pairs, ignored = branch.work.changes()
        merged = merge_into(recorder, pairs, branch.name, branch.record.brought)
        if merged.conflicts:
            return Verdict("failed", WorktreeState(branch.name, "", "", conflicts=merged.conflicts).conflict_text)
        agreed = {path: theirs for path, (_, theirs) in pairs.items()}
        branch.work.note_agreed(agreed, landed_by=runtime.journal.path if merged.paths else None)
        notes.append(f"Landed {count(len(merged.paths), 'file')} of {branch.name}. `sisyphus undo` takes that back.")
        if ignored:
            notes.append(WorktreeState(branch.name, "", "", ignored=tuple(ignored)).ignored_text)
        return None

    async def work() -> Facts:
        with held:  # until it is proved, or the next landing would be proved with it
            if stop := await to_the_end(runtime.workspace.ledger.run(merge)):
                return Facts(stop=stop)
            for note in notes:
                runtime.emit(ev.Notice(note))
            theirs = await asyncio.to_thread(lambda: Journal(log, visitor=True).state)
            runtime.state.waived |= theirs.waived
            runtime.state.excused |= theirs.excused
            runtime.rights.user_spoke(grants=True)
            facts = await hub.evidence.verify(regardless=True, review=False)
            if not (facts.evidence and (proof := facts.evidence.proof)):
                return facts
            doubts = _unanswered(theirs.evidence, facts.evidence)
            hub.evidence.proving.update(proof=replace(proof, findings=(*proof.findings, *doubts)))
            return replace(facts, evidence=runtime.state.evidence)

    hub.turns.perform(f"Land {branch.name}", work)


def _unanswered(there: Evidence, here: Evidence) -> list[Finding]:
    """What stood against the change in its worktree, and what the proof here has not looked at again."""
    doubts = [one for one in there.findings if one.kind in ("disputed", "unfinished")]
    run = {word for check in here.checks for word in (check.name, check.command)}
    for check in there.checks:
        if check.state == "failed" and not check.waived and run.isdisjoint((check.name, check.command)):
            text = f"`{check.command}` failed in the worktree, and is no check here"
            doubts.append(finding("unfinished", "", 0, text, check.command))
    return doubts


def catch_up(hub: Hub) -> None:
    runtime = hub.runtime
    if not (runtime.state.started and (name := runtime.state.started.worktree)):
        raise Refusal("This session has no worktree.")
    branch = Branch(runtime.config.places, name)

    def mark(recorder: Recorder) -> tuple[list[str], list[str]]:
        objects, pairs, brought = recorder.objects, branch.work.changes()[0], branch.record.brought
        edits, agreed, stuck = [], {}, []
        for path in plan_merge(objects, branch.origin.root, pairs, MAIN, brought)[1]:
            base, mine = pairs.get(path, (None, None))
            theirs = objects.capture(branch.origin.root / path)
            if marked := objects.with_markers(common_base(objects, base, theirs, path, brought), mine, theirs):
                edits.append(FileEdit(path, mine, marked, MAIN, "tool"))
                agreed[path] = theirs
            else:
                stuck.append(path)
        if edits:
            recorder.write_all(edits)
            branch.work.note_agreed(agreed)
        return list(agreed), stuck

    async def work() -> Facts | None:
        marked, stuck = await to_the_end(runtime.workspace.ledger.run(mark))
        if stuck:
            advice = "They are binary, or were deleted or replaced on one side. Make both sides alike by hand"
            runtime.emit(ev.Notice(f"These conflicts cannot be handed over: {some(stuck)}. {advice}.", "warning"))
        if not marked:
            return Facts(summary="there is no conflict to hand over")
        runtime.rights.user_spoke(grants=True)
        request = (
            f"Your work conflicts with changes made since in the main workspace. These files now hold both, between "
            f"conflict markers: {some(marked)}. Keep the purpose of both sides, and remove the markers."
        )
        runtime.tell(MAIN, "user", request, f"Settle the conflicts in {some(marked)}")
        return None

    hub.turns.perform("Settle the conflicts", work)


def _resting_branch(places: Places, id: str, *, closed: bool = False) -> tuple[Branch, Path]:
    log = index.find_anywhere(places, id)
    if not (name := index.header(log).worktree):
        raise UsageError(f"Session {log.stem} has no worktree: its changes are in its folder already.")
    branch = Branch(places_of(places, log), name)
    if branch.exists and log.stem not in branch.record.sessions:
        raise UsageError(f"The worktree of session {log.stem} is gone, and another has its name now.")
    logs = (
        other
        for one in (branch.record.sessions if branch.exists else ())
        for other in log.parent.parent.glob(f"*/{one}.jsonl")
    )
    for card in (read_card(places, other) for other in logs):
        if card.state in ("working", "waiting") or (closed and card.state == "idle"):
            how = "is open in it. Close that first" if card.state == "idle" else "is at work in it. Wait, or stop it"
            raise Refusal(f"The worktree {name} is in use: session {card.id} {how}.")
    return branch, log
