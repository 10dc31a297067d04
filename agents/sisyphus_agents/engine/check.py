"""`sisyphus check`: the proof, on a change that anybody made. Only its review needs a session."""

import asyncio
from collections.abc import AsyncIterator, Callable, Collection
from contextlib import AsyncExitStack, asynccontextmanager
from typing import TYPE_CHECKING

from msgspec.structs import replace

from sisyphus_agents.changes.since_commit import find_base, messages_since
from sisyphus_agents.config.layers import Config, load
from sisyphus_agents.config.options import Options
from sisyphus_agents.engine.check_site import CheckSite
from sisyphus_agents.loop import wording
from sisyphus_agents.proof.change import Change
from sisyphus_agents.proof.choosing import choose_checks
from sisyphus_agents.proof.inquiry import Terms
from sisyphus_agents.proof.lab import Lab
from sisyphus_agents.proof.prove import prove
from sisyphus_agents.proof.since_commit import change_since, waivers_in
from sisyphus_agents.proof.waivers import with_waivers
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.records import Check, Evidence
from sisyphus_agents.store import log

if TYPE_CHECKING:
    from sisyphus_agents.orchestration.hub import Hub

OnEvent = Callable[[ev.Event], None]
report_text = wording.evidence_text


async def check(
    options: Options,
    base: str | None,
    review: bool,
    on_event: OnEvent,
    *,
    only_run: bool = False,
    waive: Collection[str] = (),
) -> Evidence:
    """Prove what the working tree changes since `base`, or since HEAD. Raises UsageError.

    `waive` names findings by id, as the `Waive:` trailers of the branch's commits do. `only_run` runs every check,
    and looks at no change.
    """
    config = await asyncio.to_thread(load, options)
    root = config.places.root
    commit = "" if only_run else await asyncio.to_thread(find_base, root, base)
    messages = await asyncio.to_thread(messages_since, root, commit) if commit and (base or review) else ""
    async with AsyncExitStack() as stack:
        # A model that cannot be used is reported before any check runs.
        hub = await stack.enter_async_context(_session(options, on_event)) if review else None
        change, evidence = await _prove(config, options, commit, on_event, warns=hub is None)
        waived = {*waive, *waivers_in(messages)}
        evidence = with_waivers(evidence, waived, {})
        if hub and change.texts:
            proof = await hub.evidence.reviewer.review(change, evidence, (), messages)
            evidence = with_waivers(replace(evidence, proof=proof), waived, {})
    return _masked(evidence, config)


async def _prove(
    config: Config, options: Options, commit: str, on_event: OnEvent, *, warns: bool
) -> tuple[Change, Evidence]:
    shown: dict[str, Check] = {}

    def show(check: Check) -> None:
        shown[check.name] = check
        on_event(ev.EvidenceChanged(_masked(Evidence(tuple(shown.values())), config)))

    place = await asyncio.to_thread(CheckSite, config, options, on_event)
    try:
        for warning in [*(place.warnings if warns else ()), *await place.sandbox_warnings()]:
            on_event(ev.Notice(config.mask.hide(warning), "warning"))
        root = config.places.root
        change = (
            await change_since(root, commit, place.shell, confined=place.is_confined) if commit else Change(root, {})
        )
        chosen = await asyncio.to_thread(choose_checks, config, change)
        terms = Terms(is_anybodys=True, allows_failing=options.allow_failing, afresh=True)
        proved = await prove(change, chosen, Lab(place.site()), terms, show)
        return change, proved.evidence
    finally:
        await place.close()


def _masked(evidence: Evidence, config: Config) -> Evidence:
    """A session's journal hides secrets in what it shows. Here there is none, so the same is done by hand."""
    event = log.decode(log.encode_masked(ev.EvidenceChanged(evidence), config.mask))
    assert isinstance(event, ev.EvidenceChanged)
    return event.evidence


@asynccontextmanager
async def _session(options: Options, on_event: OnEvent) -> AsyncIterator["Hub"]:
    from sisyphus_agents.engine import opening
    from sisyphus_agents.engine.session import Session

    hub = await asyncio.to_thread(opening.assemble, options)
    session = Session(hub)

    async def follow() -> None:
        async for batch in session.events():
            for event in batch:
                on_event(event)

    following = asyncio.create_task(follow())
    try:
        await hub.runtime.models.check(hub.runtime.top.model)
        opening.begin(hub, await hub.runtime.workspace.shell.sandbox())
        yield hub
    finally:
        await session.close()
        await following
