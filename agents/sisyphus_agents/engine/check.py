"""`sisyphus check`: the proof, on a change that anybody made. It leaves no session behind."""

import asyncio
from collections.abc import AsyncIterator, Callable, Collection
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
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
    request: str = "",
) -> Report:
    """Prove what the working tree changes since `base`, or since HEAD. Raises UsageError.

    `waive` names findings by id, as the `Waive:` trailers of the branch's commits do. `only_run` runs every check,
    and looks at no change. With a `request`, the tester and the reviewer hold the change to those words.
    """
    config = await asyncio.to_thread(load, options)
    root = config.places.root
    needs_model = review or bool(request)
    commit = "" if only_run else await asyncio.to_thread(find_base, root, base)
    messages = await asyncio.to_thread(messages_since, root, commit) if commit and (base or needs_model) else ""
    waived = {*waive, *waivers_in(messages)}
    terms = Terms(is_anybodys=True, allows_failing=options.allow_failing, afresh=True)
    if needs_model:
        from sisyphus_agents.engine.check_judges import Judges
        from sisyphus_agents.engine.unstored import unstored_session

        async with (
            unstored_session(options, on_event) as hub,  # first, so that a model's fault is told before any check runs
            _proof_since(config, options, commit, on_event, has_judges=True) as proof,
        ):
            judges = Judges(hub, proof.change, proof.lab, request)
            async with judges.testing() as examples:
                evidence = with_waivers(await proof.run(replace(terms, examples=examples)), waived, {})
            if review or not evidence.has_new_failure:
                evidence = await judges.reviewed(evidence, messages, waived)
    else:
        _, evidence = await prove_since(config, options, commit, terms, on_event)
        evidence = with_waivers(evidence, waived, {})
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
    config: Config, options: Options, commit: str, terms: Terms, on_event: OnEvent
) -> tuple[Change, Evidence]:
    """Prove what the files of `config.places.root` change since a commit. The checks run on copies."""
    async with _proof_since(config, options, commit, on_event) as proof:
        return proof.change, await proof.run(terms)


@dataclass
class _PreparedProof:
    config: Config
    change: Change
    lab: Lab
    on_event: OnEvent
    _shown: dict[str, Check] = field(default_factory=dict)

    async def run(self, terms: Terms) -> Evidence:
        chosen = await asyncio.to_thread(choose_checks, self.config, self.change)
        return (await prove(self.change, chosen, self.lab, terms, self._show)).evidence

    def _show(self, check: Check) -> None:
        self._shown[check.name] = check
        self.on_event(ev.EvidenceChanged(masked(Evidence(tuple(self._shown.values())), self.config)))


@asynccontextmanager
async def _proof_since(
    config: Config, options: Options, commit: str, on_event: OnEvent, *, has_judges: bool = False
) -> AsyncIterator[_PreparedProof]:
    """With judges, their session gives the warnings, and the examples are new ones that nobody has approved."""
    place = await asyncio.to_thread(CheckSite, config, options, on_event, examples_are_approved=not has_judges)
    try:
        for warning in [*(() if has_judges else place.warnings), *await place.sandbox_warnings()]:
            on_event(ev.Notice(config.mask.hide(warning), "warning"))
        root = config.places.root
        change = (
            await change_since(root, commit, place.shell, confined=place.is_confined) if commit else Change(root, {})
        )
        yield _PreparedProof(config, change, Lab(place.site()), on_event)
    finally:
        await place.close()


def masked(evidence: Evidence, config: Config) -> Evidence:
    """A session's journal hides secrets in what it shows. Here there is none, so the same is done by hand."""
    event = log.decode(log.encode_masked(ev.EvidenceChanged(evidence), config.mask))
    assert isinstance(event, ev.EvidenceChanged)
    return event.evidence
