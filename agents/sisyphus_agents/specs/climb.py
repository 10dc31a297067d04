"""One boulder's way up: Stack, then Start, Descend and Climb until it passes or its attempts are spent."""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Literal

from sisyphus_agents.loop.agent import Agent, Outcome
from sisyphus_agents.loop.runtime import Runtime, explain
from sisyphus_agents.orchestration.forms import Prose
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.errors import Refusal
from sisyphus_agents.protocol.records import Check
from sisyphus_agents.protocol.text import count, encodable, headline, printable
from sisyphus_agents.specs import briefs, hades
from sisyphus_agents.specs.crew import Crew, TooLarge
from sisyphus_agents.specs.job import Load, SpecRun
from sisyphus_agents.specs.lessons import Lessons
from sisyphus_agents.specs.models import Custom
from sisyphus_agents.specs.report import Failure, Section
from sisyphus_agents.specs.sources import File

_NO_VERDICT = "The evaluator gave no verdict. Make the section as clear, complete and true to the sources as you can."
_NO_REASON = "The evaluator rejected the draft, and gave no reason. Check it against the task and the sources."
_EMPTY = "The reply was empty. Reply with the section's text."
_CUT = "The reply was cut off by the output limit. Write a shorter section."
State = Literal["queued", "running", "passed", "failed", "cancelled"]


def too_large(load: Load, what: str) -> str:
    largest = sorted(load.files, key=lambda file: -len(file.text))[:5]
    names = ", ".join(f"{file.name} ({len(file.text.encode()):,} bytes)" for file in largest)
    sources = f" The largest sources: {names}." if names else ""
    return f'"{load.boulder.name}" is {what}.{sources} Split the boulder, or choose a model with a larger window.'


class Climb:
    def __init__(self, runtime: Runtime, crew: Crew, job: SpecRun, load: Load, on_evidence: Callable[[], None]) -> None:
        self._runtime, self._crew, self._layer, self._load = runtime, crew, job.layer, load
        self._boulder, self._attempts, self._on_evidence = load.boulder, job.spec.attempts(load.boulder), on_evidence
        self._lessons = Lessons(runtime.config.places.data / "lessons", job.spec.layer)
        self._states: list[tuple[State, str]] = [("queued", "")] * len(load.boulder.criteria)
        self.section = Section(load.boulder.name)

    def evidence(self) -> list[Check]:
        return [
            Check(
                f"{self._boulder.name} {number}: {one.check}", one.description, state, headline(said, 200), output=said
            )
            for number, (one, (state, said)) in enumerate(zip(self._boulder.criteria, self._states, strict=True), 1)
        ]

    async def push(self, lane: Agent) -> Outcome:
        """The work of the boulder's lane. However it ends, `section` is true to what happened."""
        try:
            return await self._push(lane)
        except TooLarge as error:
            return Outcome("error", too_large(self._load, str(error)))
        finally:
            self._states = [("cancelled", "") if one[0] in ("queued", "running") else one for one in self._states]
            self._on_evidence()

    async def _push(self, lane: Agent) -> Outcome:
        boulder, section = self._boulder, self.section
        data = await self._stack(lane)
        lessons, feedback = await self._recall(), list[str]()
        while section.attempts < self._attempts:
            attempt = f"attempt {section.attempts + 1} of {self._attempts}"
            self._phase(lane, f"{'Climb' if feedback else 'Start'}, {attempt}")
            brief = briefs.producer_brief(
                self._layer.producer_prompt, boulder.name, boulder.description, data, lessons, section.content, feedback
            )
            draft = await self._crew.ask(lane, "producer", boulder.name, brief, Prose())
            section.attempts += 1
            section.content = printable(draft.value).strip("\n").rstrip()
            self._phase(lane, f"Descend, {attempt}")
            if draft.is_cut_off or not section.content:
                unfit = _CUT if draft.is_cut_off else _EMPTY
                self._states = [("failed", unfit)] * len(self._states)
                failures = [Failure(section.attempts, "reply", "", unfit)]
            else:
                failures = await self._descend(lane, data)
            self._on_evidence()
            if not failures:
                section.status = "passed"
                await self._learn()
                return Outcome("done", f"passed on {attempt}", section.content)
            section.failures += failures
            feedback = list(dict.fromkeys(one.message for one in failures))
        section.status = "flagged"
        return Outcome("error", f"flagged after {count(section.attempts, 'attempt')}: {feedback[0]}", section.content)

    async def _stack(self, lane: Agent) -> str:
        self._phase(lane, f"Stack, {count(len(self._load.files), 'file')}")
        try:
            async with asyncio.TaskGroup() as group:
                stack = [
                    (instruction, [group.create_task(one) for one in self._extracts(lane, instruction, files)])
                    for instruction, files in self._load.stack
                ]
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None
        return "\n\n".join(
            "\n".join([f"Sources, to be read for this: {instruction}", *(task.result() for task in tasks)])
            for instruction, tasks in stack
        )

    def _extracts(self, lane: Agent, instruction: str, files: list[File]) -> list[Coroutine[None, None, str]]:
        async def gather(file: File, label: str, text: str) -> str:
            if not file.is_long:
                return briefs.tagged("source", text, label)
            brief = briefs.extractor_brief(instruction, label, text)
            extract = await self._crew.ask(lane, "extractor", label, brief, Prose())
            if extract.is_cut_off or not extract.value.strip():
                advice = "Narrow the instruction, or run it again."
                raise Refusal(f"{extract.lane} gave no whole extract of {label}. {advice}")
            return briefs.tagged("extract", extract.value, label)

        work = []
        for file in files:
            parts = file.parts(self._crew.part_size()) if file.is_long else [file.text]
            for number, part in enumerate(parts, 1):
                work.append(gather(file, file.name + (f", part {number} of {len(parts)}" if parts[1:] else ""), part))
        return work

    async def _descend(self, lane: Agent, data: str) -> list[Failure]:
        """Hold the draft against its criteria, and return what fails. Hades judges only a draft that meets the rest."""
        criteria = self._boulder.criteria
        draft = self.section.content
        faults = await asyncio.to_thread(lambda: [criterion.fault(draft) for criterion in criteria])
        for_hades = [index for index, criterion in enumerate(criteria) if isinstance(criterion, Custom)]
        self._states = [("failed", fault) if fault else ("passed", "") for fault in faults]
        for index in for_hades:
            self._states[index] = ("queued", "") if any(faults) else ("running", "")
        if for_hades and not any(faults):
            self._on_evidence()
            descriptions = [criteria[index].description for index in for_hades]
            brief = briefs.hades_brief(self._layer.hades_prompt, draft, data, descriptions)
            rulings = await hades.judge(self._crew, lane, self._boulder.name, brief, len(for_hades))
            for index, ruling in zip(for_hades, rulings, strict=True):
                faults[index] = self._take_ruling(index, ruling)
        return [
            Failure(self.section.attempts, criterion.check, criterion.description, fault)
            for criterion, fault in zip(criteria, faults, strict=True)
            if fault
        ]

    def _take_ruling(self, index: int, ruling: hades.Ruling | None) -> str:
        """Record a ruling on a criterion, and return what the writer must mend, if anything."""
        reason = printable(encodable(ruling.reason or "")).strip() if ruling else _NO_VERDICT
        if ruling and ruling.passed:
            self._states[index] = "passed", reason
            return ""
        self._states[index] = "failed", reason or _NO_REASON
        descriptions = (criterion.description for criterion in self._boulder.criteria)
        return briefs.without_quotes(reason, descriptions) or _NO_REASON

    async def _recall(self) -> str:
        try:
            return await asyncio.to_thread(self._lessons.choose, self._boulder)
        except OSError as error:
            self._runtime.emit(ev.Notice(f"No lessons are used. {explain(error)}", "warning"))
            return ""

    async def _learn(self) -> None:
        telling = [one for one in self.section.failures if one.message not in (_NO_VERDICT, _NO_REASON, _EMPTY, _CUT)]
        try:
            await asyncio.to_thread(self._lessons.learn, self._boulder, telling)
        except OSError as error:
            self._runtime.emit(ev.Notice(f"A lesson was not kept. {explain(error)}", "warning"))

    def _phase(self, lane: Agent, phase: str) -> None:
        self._runtime.emit(ev.LaneChanged(lane.id, "running", phase))
