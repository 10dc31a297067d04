"""`sisyphus check`: the proof, on a change that anybody made. It leaves no session behind."""

import asyncio
from collections.abc import Callable, Collection
from contextlib import AsyncExitStack
from pathlib import Path

from msgspec.structs import replace

from sisyphus_agents.changes.since_commit import find_base, messages_since, new_files
from sisyphus_agents.config.layers import Config, load
from sisyphus_agents.config.options import Options
from sisyphus_agents.engine.check_site import CheckSite
from sisyphus_agents.git.repository import Repository
from sisyphus_agents.proof.change import Change
from sisyphus_agents.proof.choosing import choose_checks
from sisyphus_agents.proof.inquiry import Terms
from sisyphus_agents.proof.lab import Lab
from sisyphus_agents.proof.prove import prove
from sisyphus_agents.proof.repeating import check_command
from sisyphus_agents.proof.since_commit import change_since, waivers_in
from sisyphus_agents.proof.waivers import with_waivers
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.records import Check, Evidence
from sisyphus_agents.protocol.report import Report
from sisyphus_agents.store import log

OnEvent = Callable[[ev.Event], None]


async def check(
    options: Options,
    base: str | None,
    review: bool,
    on_event: OnEvent,
    *,
    only_run: bool = False,
    waive: Collection[str] = (),
) -> Report:
    """Prove what the working tree changes since `base`, or since HEAD. Raises UsageError.

    `waive` names findings by id, as the `Waive:` trailers of the branch's commits do. `only_run` runs every check,
    and looks at no change.
    """
    config = await asyncio.to_thread(load, options)
    root = config.places.root
    commit = "" if only_run else await asyncio.to_thread(find_base, root, base)
    messages = await asyncio.to_thread(messages_since, root, commit) if commit and (base or review) else ""
    async with AsyncExitStack() as stack:
        hub = None
        if review:  # a model that cannot be used is reported before any check runs
            from sisyphus_agents.engine.unstored import unstored_session

            hub = await stack.enter_async_context(unstored_session(options, on_event))
        terms = Terms(is_anybodys=True, allows_failing=options.allow_failing, afresh=True)
        change, evidence = await prove_since(config, options, commit, terms, on_event, warns=hub is None)
        waived = {*waive, *waivers_in(messages)}
        evidence = with_waivers(evidence, waived, {})
        if hub and change.texts:
            proof = await hub.evidence.reviewer.review(change, evidence, (), messages)
            evidence = with_waivers(replace(evidence, proof=proof), waived, {})
    return await asyncio.to_thread(_report, root, commit, masked(evidence, config))


def _report(root: Path, base: str, evidence: Evidence) -> Report:
    assert evidence.proof
    report = Report(evidence.proof.status, evidence.proof.reason, evidence)
    if not base:
        return report
    repository = Repository(root)
    head = repository.head()
    is_committed = not (repository.changes_since(head, renames=False) or new_files(repository))
    command = check_command("" if base == head else base, evidence)
    return replace(report, commit=head, is_committed=is_committed, base=base, command=command)


async def prove_since(
    config: Config, options: Options, commit: str, terms: Terms, on_event: OnEvent, *, warns: bool = True
) -> tuple[Change, Evidence]:
    """Prove what the files of `config.places.root` change since a commit. The checks run on copies."""
    shown: dict[str, Check] = {}

    def show(check: Check) -> None:
        shown[check.name] = check
        on_event(ev.EvidenceChanged(masked(Evidence(tuple(shown.values())), config)))

    place = await asyncio.to_thread(CheckSite, config, options, on_event)
    try:
        for warning in [*(place.warnings if warns else ()), *await place.sandbox_warnings()]:
            on_event(ev.Notice(config.mask.hide(warning), "warning"))
        root = config.places.root
        change = (
            await change_since(root, commit, place.shell, confined=place.is_confined) if commit else Change(root, {})
        )
        chosen = await asyncio.to_thread(choose_checks, config, change)
        proved = await prove(change, chosen, Lab(place.site()), terms, show)
        return change, proved.evidence
    finally:
        await place.close()


def masked(evidence: Evidence, config: Config) -> Evidence:
    """A session's journal hides secrets in what it shows. Here there is none, so the same is done by hand."""
    event = log.decode(log.encode_masked(ev.EvidenceChanged(evidence), config.mask))
    assert isinstance(event, ev.EvidenceChanged)
    return event.evidence
