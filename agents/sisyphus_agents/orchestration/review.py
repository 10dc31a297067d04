"""The reviewer: a lane that reads the change afresh. It can add defects, and excuse findings in the user's words."""

import asyncio
import re
from collections.abc import Sequence

from msgspec.structs import replace
from pydantic import Field

from sisyphus_agents.loop import wording
from sisyphus_agents.loop.runtime import Runtime
from sisyphus_agents.orchestration.consult import NoAnswer, Question, consult
from sisyphus_agents.orchestration.forms import Call
from sisyphus_agents.orchestration.lanes import Assignment, Lanes
from sisyphus_agents.project.files import decoded, is_documentation
from sisyphus_agents.proof.change import Change
from sisyphus_agents.proof.findings import Place, finding
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.errors import Refusal
from sisyphus_agents.protocol.proof import Finding, Proof
from sisyphus_agents.protocol.records import Check, Evidence, PlanVerdict
from sisyphus_agents.protocol.text import clip, count, fenced, headline
from sisyphus_agents.tools.base import Arguments
from sisyphus_agents.workspace.files.diffs import unified

REVIEWER = "reviewer"
_DIFF_BYTES = 80_000
_FILE_BYTES = 30_000
_SHORTEST_QUOTE = 3  # words, unless it is a whole message


class Defect(Arguments):
    problem: str
    path: str | None = None
    line: int | None = None


class Excuse(Arguments):
    finding: int
    quote: str


class ChangeReview(Arguments):
    verdict: PlanVerdict
    findings: tuple[Defect, ...] = ()
    excused: tuple[Excuse, ...] = Field(default=(), description="Only where the brief has numbered findings.")

    def report(self) -> str:
        problems = [f"{number}. {defect.problem}" for number, defect in enumerate(self.findings, 1)]
        return "\n".join([self.verdict, *problems])


_SUBMIT_REVIEW = Call(
    "submit_review",
    "Gives your verdict, with each defect and its fix. This ends your review.",
    ChangeReview,
    ChangeReview.report,
)


class Reviewer:
    def __init__(self, runtime: Runtime, lanes: Lanes) -> None:
        self._runtime, self._lanes = runtime, lanes

    def is_due(self, change: Change, evidence: Evidence, was_disputed: bool) -> bool:
        runtime, proof = self._runtime, evidence.proof
        mode = runtime.settings.review or runtime.top.spec.review
        if mode == "off" or not proof or all(map(is_documentation, change.texts)):
            return False
        # No reading can lift a failure, so it waits until that is mended.
        if proof.broken or any(map(_is_new_failure, evidence.checks)):
            return False
        has_findings = was_disputed or any(one.is_open and one.kind != "unfinished" for one in proof.findings)
        return has_findings or proof.status == "improved" or (mode == "always" and proof.status != "failed")

    async def review(self, change: Change, evidence: Evidence, words: Sequence[str], claim: str) -> Proof:
        """The proof with the reviewer's defects. Its excuses go on the session's record."""
        runtime, proof = self._runtime, evidence.proof
        assert proof
        spec = runtime.catalog.agents[REVIEWER]
        # A byte for each token of the window is under a third of it. The words and the diff each get that much.
        share = runtime.window(runtime.route(REVIEWER).model or spec.model or runtime.top.current_model)
        brief = await asyncio.to_thread(self._brief, change, evidence, self._fitted(words, share), claim, share)
        question = Question(Assignment(spec, "Review the change", brief), _SUBMIT_REVIEW)
        try:
            review = await consult(runtime, self._lanes, question).answer()
        except NoAnswer as silence:
            return replace(proof, review=f"The review blocks nothing: {headline(str(silence), 200)}")
        except Refusal as refusal:
            return replace(proof, review=f"The review did not start. {refusal}")
        excuses = {excuse.finding: excuse.quote for excuse in review.excused}
        for number, one in enumerate(proof.findings, 1):
            if one.kind != "broken" and is_quoted(quote := excuses.get(number, ""), words):
                runtime.emit(ev.Excused(one.id, headline(quote, 300)))
        disputed = [
            finding("disputed", Place(defect.path or "", defect.line or 0), defect.problem, about=defect.problem)
            for defect in review.findings
            if review.verdict != "PASS"
        ]
        said = f"The reviewer found {count(len(disputed), 'defect') if disputed else 'no defect'} of its own."
        return replace(proof, findings=(*proof.findings, *disputed), review=said, is_reviewed=True)

    def _fitted(self, words: Sequence[str], room: int) -> list[str]:
        """The latest messages, whole. Where they pass the room the longest are cut, and the user is told."""
        latest, longest = list(words[-12:]), room
        while sum(min(len(text.encode()), longest) for text in latest) > room:
            longest = longest * 2 // 3
        if (fitted := [clip(text, longest) for text in latest]) != latest:
            self._runtime.warn_once("A request is too long for the reviewer's window, so it reads only its two ends.")
        return fitted

    def _brief(self, change: Change, evidence: Evidence, words: Sequence[str], claim: str, share: int) -> str:
        workspace, diffs = self._runtime.workspace, []
        for path, (old, new) in sorted(change.texts.items(), key=lambda item: is_documentation(item[0])):
            if workspace.secrets.is_secret(workspace.root / path) or b"\0" in (old or b"") + (new or b""):
                diffs.append(f"{path} changed; it is secret or binary.\n")
            else:
                text = unified(path, None if old is None else decoded(old), decoded(new))
                diffs.append(clip(text, _FILE_BYTES, "Read the file for the rest."))
        findings: Sequence[Finding] = evidence.findings
        sections = {
            "The user's own words, oldest first; what earlier ones asked for may be done already": "\n\n".join(
                map(fenced, words)
            )
            or "None are known.",
            "The change": fenced(clip("".join(diffs), min(_DIFF_BYTES, share), "Read the files for the rest."), "diff"),
            "What the program measured": wording.evidence_text(replace(evidence, claimed=()), with_findings=False),
            "The program's findings": "\n".join(f"{n}. {one.sentence}" for n, one in enumerate(findings[:50], 1)),
            "The author's answer, which is only a claim": claim and fenced(clip(claim, 8_000)),
        }
        return "\n\n".join(f"## {title}\n{text}" for title, text in sections.items() if text)


def _is_new_failure(check: Check) -> bool:
    return check.state == "failed" and not (check.already_failing or check.waived)


def is_quoted(quote: str, words: Sequence[str]) -> bool:
    """Letter case, spacing and punctuation aside."""

    def plain(text: str) -> str:
        return " ".join(re.findall(r"\w+", text.casefold()))

    wanted = plain(quote)
    is_long = len(wanted.split()) >= _SHORTEST_QUOTE or (len(wanted) >= 4 and not wanted.isascii())
    return bool(wanted) and any(wanted in plain(text) if is_long else wanted == plain(text) for text in words)
