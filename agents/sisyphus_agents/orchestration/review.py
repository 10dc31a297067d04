"""The reviewer: a lane that reads the change afresh. It can add defects, and excuse findings in the user's words."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, Self

from msgspec.structs import replace
from pydantic import Field, model_validator

from sisyphus_agents.loop.runtime import Runtime
from sisyphus_agents.orchestration.compare import Compare
from sisyphus_agents.orchestration.consult import NoAnswer, Question, consult
from sisyphus_agents.orchestration.example_forms import ProcedureArguments
from sisyphus_agents.orchestration.forms import Call
from sisyphus_agents.orchestration.judges import can_judge, model_of
from sisyphus_agents.orchestration.lanes import Assignment, Lanes
from sisyphus_agents.orchestration.review_brief import Background, Brief
from sisyphus_agents.orchestration.users_words import fitted
from sisyphus_agents.project.files import is_documentation
from sisyphus_agents.proof.change import Change
from sisyphus_agents.proof.examples.defects import Defect, with_defects
from sisyphus_agents.proof.examples.judging import BothTrees
from sisyphus_agents.proof.examples.probed import with_probed_code
from sisyphus_agents.proof.examples.runner import ExampleRunner
from sisyphus_agents.proof.findings import Place
from sisyphus_agents.proof.lab import Lab
from sisyphus_agents.proof.quotations import is_quoted
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.errors import Refusal
from sisyphus_agents.protocol.examples import Procedure
from sisyphus_agents.protocol.proof import Proof
from sisyphus_agents.protocol.records import Evidence
from sisyphus_agents.protocol.text import headline
from sisyphus_agents.tools.base import Arguments

REVIEWER = "reviewer"


class DefectArguments(Arguments):
    problem: str
    path: str | None = None
    line: int | None = None
    command: str | None = Field(default=None, description="Fails while the defect stands, and passes once it is mended")
    serve: str | None = Field(default=None, description="With `page`, in place of `command`, as for `compare`")
    page: str | None = None
    minor: bool = Field(default=False, description="True if the user should see it, but it should stop nothing")

    @model_validator(mode="after")
    def _can_be_run(self) -> Self:
        self._procedure()
        return self

    def defect(self) -> Defect:
        return Defect(self.problem, Place(self.path or "", self.line or 0), self._procedure(), self.minor)

    def _procedure(self) -> Procedure | None:
        """Raises ValueError."""
        parts = {"command": self.command, "serve": self.serve, "page": self.page}
        given = {name: text for name, text in parts.items() if text and text.strip()}
        return ProcedureArguments(**given).procedure if given else None


class Excuse(Arguments):
    finding: int
    quote: str


class ChangeReview(Arguments):
    verdict: Literal["PASS", "FAIL"]
    findings: tuple[DefectArguments, ...] = ()
    excused: tuple[Excuse, ...] = Field(default=(), description="Only where the brief has numbered findings.")

    def defects(self) -> list[Defect]:
        """What a reviewer reports of a change that it passes can only be minor."""
        given = self.findings
        if self.verdict == "PASS":
            given = tuple(defect.model_copy(update={"minor": True}) for defect in given)
        return [defect.defect() for defect in given]

    def report(self) -> str:
        problems = [f"{number}. {defect.problem}" for number, defect in enumerate(self.findings, 1)]
        return "\n".join([self.verdict, *problems])


_SUBMIT_REVIEW = Call(
    "submit_review",
    "Gives your verdict, with each defect. This ends your review.",
    ChangeReview,
    ChangeReview.report,
)


@dataclass(frozen=True)
class ReviewCase:
    """A change that has been proved, with all that is known of it."""

    change: Change
    evidence: Evidence
    lab: Lab  # in which it was proved
    words: Sequence[str]  # the user's
    claim: str  # the author's
    background: Background = field(default_factory=Background)
    is_anybodys: bool = False  # it is not an agent's turn, so nobody can be sent back to add a test


class Reviewer:
    def __init__(self, runtime: Runtime, lanes: Lanes) -> None:
        self._runtime = runtime
        self._lanes = lanes

    def is_due(self, change: Change, evidence: Evidence, was_disputed: bool) -> bool:
        """Say whether this change is to be reviewed now. `was_disputed` says that the last review left a defect."""
        runtime = self._runtime
        proof = evidence.proof
        mode = runtime.settings.review or runtime.top.spec.review
        if mode == "off" or not proof or not can_judge(runtime, runtime.catalog.agents[REVIEWER]):
            return False
        open_kinds = {found.kind for found in proof.findings if found.is_open}
        is_only_prose = all(map(is_documentation, change.texts))
        if is_only_prose and "unmet" not in open_kinds:
            return False
        if evidence.has_new_failure:  # that goes back to the author before a review is spent
            return False
        if was_disputed or open_kinds - {"unfinished"} or proof.status == "improved":
            return True
        return mode == "always" and proof.status != "failed"

    async def review(self, case: ReviewCase) -> Proof:
        """Return the proof with the reviewer's defects. Its excuses go on the session's record."""
        proof = case.evidence.proof
        assert proof
        runner = ExampleRunner(case.lab)
        compare = Compare(lambda: BothTrees.of(case.change, runner))
        try:
            review = await self._ask(case, compare)
        except NoAnswer as silence:
            return replace(proof, review=f"The review blocks nothing: {headline(str(silence), 200)}")
        except Refusal as refusal:
            return replace(proof, review=f"The review did not start. {refusal}")
        self._record_excuses(proof, review.excused, case.words)
        if case.is_anybodys and review.verdict == "PASS":
            proof = await with_probed_code(proof, compare.passed, case.change, runner)
        return await with_defects(proof, review.defects(), case.change, runner, self._runtime.state.turn)

    async def _ask(self, case: ReviewCase, compare: Compare) -> ChangeReview:
        runtime = self._runtime
        spec = runtime.catalog.agents[REVIEWER]
        # A byte for each token of the window is under a third of it. The words and the diff each get that much.
        room = runtime.window(model_of(runtime, spec))
        words = fitted(case.words, room)
        if words != list(case.words[-len(words) :]):
            runtime.warn_once("A request is too long for the reviewer's window, so it reads only its two ends.")
        brief = Brief(case.change.texts, case.evidence, words, case.claim, case.background, self._is_hidden)
        root = case.lab.site.root
        question = Question(
            Assignment(spec, "Review the change", await asyncio.to_thread(brief.text, room)),
            _SUBMIT_REVIEW,
            tools=[compare],
            place=None if root == runtime.workspace.root else root,
        )
        return await consult(runtime, self._lanes, question).answer()

    def _is_hidden(self, path: str) -> bool:
        workspace = self._runtime.workspace
        return workspace.secrets.is_secret(workspace.root / path)

    def _record_excuses(self, proof: Proof, excuses: Sequence[Excuse], words: Sequence[str]) -> None:
        """A broken test and a defect that was shown by running are facts, which no reading can excuse."""
        shown = {example.finding for example in proof.examples if example.by == "reviewer"}
        quotes = {excuse.finding: excuse.quote for excuse in excuses}
        for number, found in enumerate(proof.findings, 1):
            quote = quotes.get(number, "")
            if found.kind != "broken" and found.id not in shown and is_quoted(quote, words):
                self._runtime.emit(ev.Excused(found.id, headline(quote, 300)))
