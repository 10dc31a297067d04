"""The plan's two advisers: Metis analyses the request, and Momus attacks the draft."""

import contextlib

from sisyphus_agents.loop import wording
from sisyphus_agents.loop.runtime import Runtime
from sisyphus_agents.orchestration.consult import NoAnswer, Question, consult
from sisyphus_agents.orchestration.forms import Call, Prose
from sisyphus_agents.orchestration.lanes import Assignment, Lanes
from sisyphus_agents.protocol.data import Data
from sisyphus_agents.protocol.records import Plan, PlanDefect, PlanVerdict, Review
from sisyphus_agents.protocol.text import headline
from sisyphus_agents.tools.base import Arguments

ANALYST = "metis"
REVIEWER = "momus"


class Analysis(Data, frozen=True):
    report: str
    notice: str  # for the planner: how the analyst ended, and as much of its report as fits


class PlanFinding(Arguments, extra="ignore"):
    step: str | None = None
    problem: str


class PlanReview(Arguments, extra="ignore"):
    verdict: PlanVerdict
    findings: tuple[PlanFinding, ...] = ()

    def defects(self) -> tuple[PlanDefect, ...]:
        return tuple(PlanDefect(finding.problem, finding.step or "") for finding in self.findings)

    def report(self) -> str:
        return f"{self.verdict}\n{wording.findings_text(self.defects())}".strip()


_SUBMIT_REVIEW = Call(
    "submit_review",
    "Gives your verdict, with each defect and its fix. This ends your review.",
    PlanReview,
    PlanReview.report,
)


class Advisers:
    def __init__(self, runtime: Runtime, lanes: Lanes) -> None:
        self._runtime = runtime
        self._lanes = lanes

    async def analyse(self, brief: str) -> Analysis:
        """Planning goes on with whatever the analyst had, even if it did not finish."""
        job = Assignment(self._runtime.catalog.agents[ANALYST], "Analyse the request", brief)
        consultation = consult(self._runtime, self._lanes, Question(job, Prose()))
        with contextlib.suppress(NoAnswer):
            await consultation.answer()
        return Analysis(consultation.lane.report, consultation.notice)

    async def review(self, plan: Plan, brief: str) -> Review:
        """A review that ends without a verdict is no pass."""
        job = Assignment(self._runtime.catalog.agents[REVIEWER], f"Review: {plan.title}", brief)
        consultation = consult(self._runtime, self._lanes, Question(job, _SUBMIT_REVIEW))
        try:
            review = await consultation.answer()
        except NoAnswer as silence:
            lane = consultation.lane
            last_words = lane.report if lane.state == "finished" else ""
            return Review(plan.revision, None, (PlanDefect(headline(last_words or str(silence), 600)),))
        return Review(plan.revision, review.verdict, review.defects())
