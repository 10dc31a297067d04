"""Runs the proof of another agent's change, with the tester and the reviewer if the user has asked for them."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, suppress

from msgspec.structs import replace

from sisyphus_agents.config.layers import Config
from sisyphus_agents.config.options import Options
from sisyphus_agents.engine.check_site import CheckSite
from sisyphus_agents.proof.change import Change
from sisyphus_agents.proof.choosing import choose_checks
from sisyphus_agents.proof.examples.judging import HeldTo
from sisyphus_agents.proof.inquiry import Terms
from sisyphus_agents.proof.lab import Lab, NotRun
from sisyphus_agents.proof.prove import Proved, prove
from sisyphus_agents.proof.scenario import Before
from sisyphus_agents.proof.verdict import concluded
from sisyphus_agents.proof.waivers import with_waivers
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.errors import UsageError
from sisyphus_agents.protocol.messages import Usage
from sisyphus_agents.protocol.proof import Proof
from sisyphus_agents.protocol.records import MAIN, Evidence
from sisyphus_agents.store.journal import Journal
from sisyphus_agents.store.state import State

_PROJECT_SETTINGS = ".sisyphus/config.toml"
_UNTRUSTED = "no check ran, since there is no sandbox and this folder is not trusted. `sisyphus hook trust` trusts it"
_SETTINGS_CHANGED = f"no check ran, since this change alters {_PROJECT_SETTINGS}. Read that, and commit it"


class HookProof:
    def __init__(self, config: Config, options: Options, journal: Journal, change: Change) -> None:
        self.warning = ""  # for the user
        self._config = config
        self._options = options
        self._journal = journal
        self._state = journal.state
        self._change = change
        if config.settings.permissions == "full" and not config.trusted:  # the agent may be opened in any project
            self._options = replace(options, permissions="workspace")

    async def run(self, *, review: bool) -> Evidence:
        config = self._config
        if config.trusted and _PROJECT_SETTINGS in self._change.texts:  # the agent could choose its checks and sandbox
            return _unproved(_SETTINGS_CHANGED)
        place = await asyncio.to_thread(CheckSite, config, self._options, lambda _: None)
        try:
            if not (config.trusted or await place.shell.sandbox()):
                return _unproved(_UNTRUSTED)
            lab = Lab(place.site())
            return await (self._with_judges(lab) if review and not self._change.is_prose else self._checks(lab))
        finally:
            await place.close()

    async def _checks(self, lab: Lab, tester: Callable[[], Awaitable[HeldTo]] | None = None) -> Evidence:
        async def examples() -> HeldTo:
            if tester:
                written = await tester()
                self._keep(ev.ExamplesJudged(tuple(written.examples), tuple(written.dropped)))
            return _held_to(self._state)

        chosen = await asyncio.to_thread(choose_checks, self._config, self._change)
        proved = await prove(self._change, chosen, lab, Terms(afresh=True, examples=examples), lambda _: None)
        evidence = await self._with_old_failures(proved, lab)
        return with_waivers(evidence, self._state.waivers.findings, self._state.waivers.excuses)

    async def _with_old_failures(self, proved: Proved, lab: Lab) -> Evidence:
        """The proof takes a configured check that fails for the task. Here nobody has set the agent that task."""
        old_failures = set()
        for check, run in proved.runs.items():
            if check.configured and run.failed and not run.check.by_test:
                with suppress(NotRun):
                    before = await lab.run(check, Before(self._change), None)
                    if run.fails_as(before, check):
                        old_failures.add(check.name)
        checks = proved.evidence.checks
        marked = (replace(check, already_failing=True) if check.name in old_failures else check for check in checks)
        return replace(proved.evidence, checks=tuple(marked))

    async def _with_judges(self, lab: Lab) -> Evidence:
        from sisyphus_agents.engine.check_judges import Judges
        from sisyphus_agents.engine.unstored import unstored_session
        from sisyphus_agents.orchestration.users_words import users_words

        state = self._state
        async with AsyncExitStack() as stack:
            try:
                hub = await stack.enter_async_context(unstored_session(self._options, lambda _: None))
            except UsageError as error:
                self.warning = f"No model has read it: {error}"
                return await self._checks(lab)
            stack.callback(self._charge, hub.runtime.state, hub.runtime.top.model)
            request = "\n\n".join(users_words(self._journal.read()).of_this_turn)
            judges = Judges(hub, self._change, lab, request)
            is_tested = any(example.turn == state.turn for example in state.standing_examples)
            evidence = await self._checks(lab, None if is_tested else await stack.enter_async_context(judges.testing()))
            if evidence.has_new_failure:  # that goes back before a review is spent
                return evidence
            evidence = await judges.reviewed(evidence, state.threads[MAIN].last_text, state.waivers.findings)
            for finding, quote in hub.runtime.state.waivers.excuses.items():
                self._journal.emit(ev.Excused(finding, quote))
            assert evidence.proof
            self._keep(ev.ExamplesJudged(evidence.proof.examples, evidence.proof.dropped_examples))
            return with_waivers(evidence, state.waivers.findings, state.waivers.excuses)

    def _keep(self, judged: ev.ExamplesJudged) -> None:
        """Log the examples that are new. They were written in a session that has no turns."""
        known, turn = self._state.examples, self._state.turn
        kept = tuple(replace(example, turn=turn) for example in judged.kept if example.id not in known.kept)
        dropped = tuple(replace(example, turn=turn) for example in judged.dropped if example.id not in known.dropped)
        if kept or dropped:
            self._journal.emit(ev.ExamplesJudged(kept, dropped))

    def _charge(self, judges: State, model: str) -> None:
        self._journal.emit(ev.Charged(MAIN, model, Usage(), None if judges.unpriced else judges.cost))


def _held_to(state: State) -> HeldTo:
    """Examples from before the last green verdict count only if this change breaks them."""
    last_green = state.files.last_green_before(state.turn)
    examples = state.standing_examples
    set_aside = [example.id for example in examples if example.turn <= last_green]
    dropped = [example for example in state.examples.dropped.values() if example.turn > last_green]
    return HeldTo(examples, set_aside, dropped)


def _unproved(why: str) -> Evidence:
    return concluded(Evidence(proof=Proof("unverified", "", gap=why)))
