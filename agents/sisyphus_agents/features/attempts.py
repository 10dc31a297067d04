"""`/attempts` and `--attempts`: several agents try one request apart, and the best proved change is kept."""

import asyncio
import functools
import json
from collections.abc import Mapping, Sequence

import msgspec
from msgspec.structs import replace

from sisyphus_agents.changes import patches
from sisyphus_agents.changes.lane_copies import Leftovers, Shelved
from sisyphus_agents.changes.merging import merge_into
from sisyphus_agents.changes.objects import Objects
from sisyphus_agents.changes.worktrees import Worktree
from sisyphus_agents.loop.runtime import to_the_end
from sisyphus_agents.orchestration.attempt import AGENT, AttemptLane
from sisyphus_agents.orchestration.hub import Hub, SlashCommand
from sisyphus_agents.orchestration.isolation import leftovers_text, worktree_of
from sisyphus_agents.proof.verdict import Facts, Verdict, concluded
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.attempts import ranking_text
from sisyphus_agents.protocol.errors import Refusal
from sisyphus_agents.protocol.files import Pair
from sisyphus_agents.protocol.limits import ATTEMPTS
from sisyphus_agents.protocol.messages import Image
from sisyphus_agents.protocol.proof import GREEN, Finding, Proof
from sisyphus_agents.protocol.records import MAIN, Attempt, Evidence, Status

_KEY = "attempts"  # each one's change
_LEFTOVERS_KEY = "attempts-leftovers"  # what each one made that git ignores
_BEST_FIRST: tuple[Status, ...] = (
    "verified",
    "passing",
    "improved",
    "unverified",
    "failed",
    "answered",
    "limit",
    "error",
    "interrupted",
)
Changes = dict[str, dict[str, Pair]]


def install(hub: Hub) -> None:
    about = "Have N agents try a request apart, and keep the best proved: /attempts N REQUEST"
    hub.slashes.setdefault("attempts", SlashCommand(about, functools.partial(_slash, hub)))


def start(hub: Hub, number: int, request: str, images: tuple[Image, ...] = (), files: Sequence[str] = ()) -> None:
    if not 2 <= number <= ATTEMPTS:
        raise Refusal(f"There can be 2 to {ATTEMPTS} attempts.")
    _require_writing(hub)
    hub.turns.perform(request, functools.partial(_compete, hub, number, request, images, files))


def take(hub: Hub, id: str) -> None:
    """Puts another attempt's change in the place of the one that was kept."""
    known = [*_cut_off(hub)] or [name for name, pairs in _shelved(hub).items() if pairs]
    if id not in known:
        those = ", ".join(known) or "none"
        raise Refusal(f"There is no attempt {id} that changed anything. Those that did: {those}.")
    _require_writing(hub)

    async def work() -> Facts:
        await to_the_end(_rescue(hub))
        ranked, changes = hub.runtime.state.attempts, _shelved(hub)
        if not (ranked and changes.get(id)):
            return Facts(summary=f"{id} changed nothing")
        hub.runtime.rights.user_spoke(grants=True)
        return await _keep(hub, replace(ranked, kept=id), changes, ranked.kept)

    hub.turns.perform(f"Take {id}", work)


def _slash(hub: Hub, argument: str) -> None:
    first, request = ([*argument.split(None, 1), "", ""])[:2]
    if first == "take":
        take(hub, request.strip())
    elif first.isdecimal() and len(first) < 9 and request:
        start(hub, int(first), request)
    else:
        raise Refusal("Write /attempts N REQUEST, or /attempts take ID for another of the last ones.")


def _require_writing(hub: Hub) -> None:
    if hub.runtime.mode == "read-only" or hub.runtime.top.spec.access == "read-only":
        raise Refusal("Attempts change files, and this session is read-only.")
    hub.runtime.rights.require_no_planning()


async def _compete(hub: Hub, number: int, request: str, images: tuple[Image, ...], files: Sequence[str]) -> Facts:
    """Have `number` lanes try a request apart, and keep the best attempt that is proved, if there is one."""
    runtime = hub.runtime
    await to_the_end(_rescue(hub))
    runtime.rights.user_spoke(grants=True)
    runtime.tell(MAIN, "context", f"The user had {number} agents try this request apart:\n{request}")
    models = runtime.settings.attempts.models or (runtime.top.current_model,)
    lanes = [AttemptLane(hub, models[index % len(models)], request, images, files) for index in range(number)]
    hub.evidence.examples.start_tester()
    try:
        await _finish_and_score(hub, lanes, request)
    except BaseException:
        await to_the_end(_rank(hub, lanes, announce=True))
        raise
    ranked = await to_the_end(_rank(hub, lanes))
    evidence = {lane.id: lane.evidence for lane in lanes}
    for attempt in ranked.attempts:
        if _is_proved(evidence[attempt.id], attempt):
            return await _keep(hub, replace(ranked, kept=attempt.id), _shelved(hub), "")
    _announce(hub, ranked)
    best = ranked.attempts[0]
    status = best.status if best.status in ("limit", "error", "interrupted") else "failed"
    return Facts(stop=Verdict(status, f"no attempt is proved, so nothing was kept. {best.id}: {best.reason}"))


async def _finish_and_score(hub: Hub, lanes: list[AttemptLane], request: str) -> None:
    """Wait for every attempt, and then score those that have not failed."""
    await asyncio.gather(*(hub.lanes.wait(hub.runtime.top, lane.id, cancel_with_waiter=True) for lane in lanes))
    rivals = [lane for lane in lanes if _verdict(hub, lane).status in (*GREEN, "improved", "unverified")]
    # Each must have ended before the copies go, also if another fails.
    faults = await asyncio.gather(*(_score(lane, lanes, request) for lane in rivals), return_exceptions=True)
    for fault in faults:
        if fault:
            raise fault


async def _score(lane: AttemptLane, lanes: list[AttemptLane], request: str) -> None:
    for other in lanes:
        if other is not lane:
            await lane.try_tests_of(other)
    await lane.review([request])


async def _rank(hub: Hub, lanes: list[AttemptLane], *, announce: bool = False) -> ev.AttemptsRanked:
    await hub.runtime.journal.until(lambda: not any(hub.runtime.state.lanes[one.id].live for one in lanes))
    changes = await _shelve(hub, {one.id: one.worktree for one in lanes})
    rows = {one: await _with_size(hub, _row(hub, one), changes) for one in lanes}
    ranked = ev.AttemptsRanked(tuple(rows[one] for one in sorted(lanes, key=lambda it: _order(it.evidence, rows[it]))))
    if announce:
        _announce(hub, ranked)
    return ranked


def _cut_off(hub: Hub) -> dict[str, Worktree]:
    """Return what a kill left of attempts, by their lanes."""
    runtime = hub.runtime
    ids = (id for id, lane in runtime.state.lanes.items() if lane.started.name == AGENT and not lane.live)
    return {id: worktree for id in ids if (worktree := worktree_of(runtime, id)).can_be_shelved}


async def _rescue(hub: Hub) -> None:
    if left := _cut_off(hub):
        changes, lanes = await _shelve(hub, left), hub.runtime.state.lanes
        rows = [Attempt(id, lanes[id].started.model, "interrupted", "the program stopped") for id in left]
        _announce(hub, ev.AttemptsRanked(tuple([await _with_size(hub, row, changes) for row in rows])))


async def _shelve(hub: Hub, worktrees: Mapping[str, Worktree | None]) -> Changes:
    shelving = {id: asyncio.create_task(worktree.shelve()) for id, worktree in worktrees.items() if worktree}
    await asyncio.gather(*shelving.values(), return_exceptions=True)  # one that fails must not leave the others behind
    shelved = {id: shelving[id].result() if id in shelving else Shelved() for id in worktrees}
    changes = {id: remains.pairs for id, remains in shelved.items()}
    leftovers = {id: remains.leftovers for id, remains in shelved.items()}
    hub.runtime.emit(ev.Remembered(_KEY, json.dumps(msgspec.to_builtins(changes))))
    hub.runtime.emit(ev.Remembered(_LEFTOVERS_KEY, json.dumps(msgspec.to_builtins(leftovers))))
    return changes


def _name_leftovers(hub: Hub, ranked: ev.AttemptsRanked) -> None:
    """Name the ignored files that the kept attempt made, or those of every attempt if none is kept."""
    stored = json.loads(hub.runtime.state.remembered.get(_LEFTOVERS_KEY, "{}"))
    for id, leftovers in msgspec.convert(stored, dict[str, Leftovers]).items():
        if leftovers.names and ranked.kept in (id, ""):
            text = f"{id} also made {leftovers_text(leftovers)}."
            hub.runtime.emit(ev.Notice(text, "warning"))
            hub.runtime.tell(MAIN, "context", text)


def _shelved(hub: Hub) -> Changes:
    return msgspec.convert(json.loads(hub.runtime.state.remembered.get(_KEY, "{}")), Changes)


def _verdict(hub: Hub, lane: AttemptLane) -> Verdict:
    ended, proof = hub.runtime.state.lanes[lane.id], lane.evidence.proof
    if lane.subject and proof:
        return Verdict(proof.status, proof.reason)
    if ended.state == "finished":
        return Verdict("answered", "it changed nothing")
    status: Status = "limit" if hub.runtime.budget.declined else "error" if ended.state == "failed" else "interrupted"
    return Verdict(status, ended.reason)


def _defects(proof: Proof) -> list[Finding]:
    shown = {example.finding for example in proof.examples if example.by == "reviewer"}
    return [found for found in proof.findings if found.kind == "disputed" or found.id in shown]


def _row(hub: Hub, lane: AttemptLane) -> Attempt:
    verdict, proof = _verdict(hub, lane), lane.evidence.proof
    defects = len(_defects(proof)) if proof and lane.is_reviewed else None
    return Attempt(lane.id, lane.model, verdict.status, verdict.reason, lane.others_passed, lane.others_failed, defects)


async def _with_size(hub: Hub, row: Attempt, changes: Changes) -> Attempt:
    hunks = await asyncio.to_thread(patches.hunks, Objects(hub.runtime.config.places), list(changes[row.id].values()))
    added, removed = (sum(line.startswith(sign) for line in "\n".join(hunks).split("\n")) for sign in "+-")
    return replace(row, added=added, removed=removed)


def _order(evidence: Evidence, row: Attempt) -> tuple[int, ...]:
    """The reviewer's defects count after the others' tests, so they are left out of the verdict here."""
    status = row.status
    findings = evidence.findings
    if row.defects and evidence.proof:
        defects = _defects(evidence.proof)
        findings = tuple(found for found in evidence.findings if found not in defects)
        proof = concluded(replace(evidence, proof=replace(evidence.proof, findings=findings))).proof
        status = proof.status if proof else status
    unmet = sum(found.kind == "unmet" and found.is_open for found in findings)
    return _BEST_FIRST.index(status), unmet, row.others_failed, row.defects or 0, row.added + row.removed


def _is_proved(evidence: Evidence, row: Attempt) -> bool:
    return row.status in (*GREEN, "improved") and not any(one.is_open for one in evidence.findings)


async def _keep(hub: Hub, ranked: ev.AttemptsRanked, changes: Changes, instead_of: str) -> Facts:
    runtime, earlier = hub.runtime, changes.get(instead_of, {})
    pairs = {path: (base, base) for path, (base, _) in earlier.items()} | changes[ranked.kept]
    brought = {path: theirs for path, (_, theirs) in earlier.items()}
    merge = await to_the_end(runtime.workspace.ledger.run(lambda it: merge_into(it, pairs, ranked.kept, brought)))
    if merge.conflicts:
        _announce(hub, replace(ranked, kept=instead_of))
        how = f"Clear that, then /attempts take {ranked.kept}"
        return Facts(
            stop=Verdict("failed", f"{ranked.kept} conflicts with your edits of {', '.join(merge.conflicts)}. {how}")
        )
    _announce(hub, ranked)
    report = runtime.state.lanes[ranked.kept].report
    runtime.emit(ev.Notice(f"{ranked.kept}: {report}"))
    runtime.tell(MAIN, "context", f"The change of {ranked.kept} is now in the workspace. It reported:\n{report}")
    runtime.state.threads[MAIN].last_text = report
    # The user's own pick may be one that the reviewer has not passed.
    has_passed = any(one.id == ranked.kept and one.defects == 0 for one in ranked.attempts)
    return await hub.evidence.verify(regardless=True, review=not has_passed)


def _announce(hub: Hub, ranked: ev.AttemptsRanked) -> None:
    hub.runtime.emit(ranked)
    hub.runtime.tell(MAIN, "context", ranking_text(ranked))
    _name_leftovers(hub, ranked)
