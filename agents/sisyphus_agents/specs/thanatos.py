"""Thanatos runs a spec: it sends each boulder up as a lane, and saves whatever they achieve. It judges nothing."""

import asyncio
import contextlib

from sisyphus_agents.loop.runtime import to_the_end
from sisyphus_agents.orchestration.hub import Hub
from sisyphus_agents.orchestration.lanes import Assignment
from sisyphus_agents.orchestration.proving import cancel_unfinished
from sisyphus_agents.proof.verdict import Facts, Verdict
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.errors import UsageError
from sisyphus_agents.protocol.limits import LANES_PER_SESSION
from sisyphus_agents.protocol.records import MAIN, Evidence
from sisyphus_agents.protocol.text import count, headline
from sisyphus_agents.specs.climb import Climb, too_large
from sisyphus_agents.specs.crew import Crew
from sisyphus_agents.specs.job import Order, SpecRun, prepare
from sisyphus_agents.specs.models import Custom
from sisyphus_agents.specs.report import Report, now
from sisyphus_agents.specs.saving import clear, rewrite, shown
from sisyphus_agents.tools.effects import Edits, Reads


class Thanatos:
    def __init__(self, hub: Hub, job: SpecRun) -> None:
        self._hub, self._runtime, self._crew = hub, hub.runtime, Crew(hub)
        self._climbs = [Climb(hub.runtime, self._crew, job, load, self._show_evidence) for load in job.loads]
        self.job = job
        self.lanes: dict[str, str] = {}  # by boulder
        self.report: Report | None = None  # once it and the document are saved

    @classmethod
    async def admit(cls, hub: Hub, order: Order) -> "Thanatos":
        """Raises UsageError for all that can be known to be wrong before a request."""
        runtime = hub.runtime
        run = cls(hub, await asyncio.to_thread(prepare, order, runtime.config, runtime.mode))
        for path in dict.fromkeys(file.path for load in run.job.loads for file in load.files):
            await clear(runtime, Reads(path))
        await run._check_room()
        for path in (run.job.output, run.job.report):
            await clear(runtime, Edits(path))
        return run

    async def run(self) -> Facts:
        """A turn's job."""
        runtime, started = self._runtime, now()
        for warning in self.job.warnings:
            runtime.emit(ev.Notice(warning, "warning"))
        self._show_evidence()
        try:
            async with asyncio.TaskGroup() as group:
                for climb in self._climbs:
                    group.create_task(self._dispatch(climb))
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None
        finally:
            report = await to_the_end(self._save(started))  # Esc must not lose what is being saved
        return self._facts(report)

    async def _check_room(self) -> None:
        """Raise UsageError if a boulder's sources overflow a model's window, or the run needs too many lanes."""
        crew = self._crew
        for name in ("producer", "hades", "extractor"):
            with contextlib.suppress(UsageError):  # the request reports it, and tries the fallbacks
                await self._runtime.models.prepare(crew.model(name))
        lanes = len(self._runtime.state.lanes)
        for load in self.job.loads:
            readers = ["producer"]
            if any(isinstance(criterion, Custom) for criterion in load.boulder.criteria):
                readers.append("hades")
            size = sum(len(file.text.encode()) for file in load.files if not file.is_long)
            for name in readers:
                if size > crew.room(name):
                    raise UsageError(too_large(load, f"too much for the window of {crew.model(name)}"))
            extractors = sum(len(file.text.encode()) // crew.part_size() + 1 for file in load.files if file.is_long)
            lanes += 1 + len(readers) + extractors
            if lanes > LANES_PER_SESSION:
                raise UsageError(too_large(load, f"more than fits in a session's {count(LANES_PER_SESSION, 'lane')}"))

    async def _dispatch(self, climb: Climb) -> None:
        runtime, lanes, name = self._runtime, self._hub.lanes, climb.section.name
        title = headline(self.job.spec.title)
        job = Assignment(runtime.catalog.agents["boulder"], name, "", model=self._crew.model("producer"), group=title)
        self.lanes[name] = lanes.start(runtime.top, job, climb.push)
        await lanes.wait(runtime.top, self.lanes[name], cancel_with_waiter=True)

    async def _save(self, started: str) -> Report:
        runtime, job, lanes = self._runtime, self.job, self._runtime.state.lanes
        await runtime.journal.until(lambda: not any(lanes[id].live for id in self.lanes.values()))
        cancel_unfinished(runtime)
        sections = [climb.section for climb in self._climbs]
        for section in sections:
            if section.status != "passed" and (lane := lanes.get(self.lanes.get(section.name, ""))):
                section.reason = f"cancelled: {lane.reason}" if lane.state == "cancelled" else lane.reason
        report = Report.of(job.spec.title, started, sections)
        # The report goes first: it holds every draft, should the document turn out not to be writable.
        await rewrite(runtime, job.report, lambda _: report.encoded().decode())
        await rewrite(runtime, job.output, lambda old: job.layer.assemble(job.spec, sections, old))
        self.report = report
        files = f"The document is {shown(runtime, job.output)}, and its report {shown(runtime, job.report)}."
        runtime.emit(ev.Notice(f"{job.spec.title}: {report.summary()}. {files}"))
        runtime.tell(MAIN, "context", f"The user ran a spec, and {report.summary()}. {files}")
        return report

    def _facts(self, report: Report) -> Facts:
        if not (aborted := [one for one in report.boulders if one.status == "aborted"]):
            return Facts(self._runtime.state.evidence, summary=report.summary())
        reason = f"{report.summary()}. {aborted[0].reason}"
        if self._runtime.budget.declined:
            return Facts(stop=Verdict("limit", reason))
        return Facts(stop=Verdict("interrupted" if self._hub.turns.stopped_lanes else "error", reason))

    def _show_evidence(self) -> None:
        evidence = Evidence(tuple(check for climb in self._climbs for check in climb.evidence()))
        if evidence != self._runtime.state.evidence:
            self._runtime.emit(ev.EvidenceChanged(evidence))
