"""`ralph`: fresh lanes, one after another, until the checks prove an objective met."""

import re
from collections.abc import Sequence

from pydantic import Field

from sisyphus_agents.orchestration.consult import NoAnswer, Question, consult
from sisyphus_agents.orchestration.forms import Form
from sisyphus_agents.orchestration.hub import Hub, HubTool
from sisyphus_agents.orchestration.lane_tools import choose_lane
from sisyphus_agents.orchestration.lanes import Assignment
from sisyphus_agents.proof.verdict import decide
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.limits import REPORT_BYTES, ROUNDS_PER_TURN
from sisyphus_agents.protocol.proof import GREEN
from sisyphus_agents.protocol.text import clip, count
from sisyphus_agents.tools.base import Arguments, CallContext, Result
from sisyphus_agents.tools.effects import Delegates, Effect

_WORKER = "general"
_CLAIM = re.compile(r"^\W*status\W+(complete|continue|blocked)\b", re.IGNORECASE | re.MULTILINE)
_BRIEF = """## Objective
{objective}

## How this works
This is round {round} of at most {cap}. Each round starts afresh and knows only the files and the last report. \
Make real progress, then report what you did, what is left and what the next round should know."""


class _Status(Form[str]):
    """The answer is the status with which a round's report ends."""

    def demand(self, *, has_tools: bool) -> str:
        return (
            "End with one line: `STATUS: complete`, `STATUS: continue`, or `STATUS: blocked` if only the user can "
            "help. The program runs the checks before it believes `complete`."
        )

    def read(self, text: str) -> str:
        # A round that names no work left claims that there is none.
        claims: list[str] = _CLAIM.findall(text) or ["complete"]
        return claims[-1].lower()


class Objective(Arguments):
    objective: str = Field(min_length=1)
    max_rounds: int = Field(default=16, ge=1)


class Ralph(HubTool[Objective]):
    name = "ralph"
    gist = "fresh lanes, round after round, until the checks pass"
    description = (
        "Runs fresh lanes on one objective, round after round, until the checks pass. For long, grinding work."
    )
    arguments = Objective
    top_only = True

    def effects(self, args: Objective, call: CallContext) -> Sequence[Effect]:
        return [Delegates()]

    async def run(self, args: Objective, call: CallContext) -> Result:
        parent, lanes, last = self.caller(call), self.hub.lanes, ""
        spec = choose_lane(self.runtime, parent, _WORKER, "", None)
        cap = min(args.max_rounds, ROUNDS_PER_TURN)
        number = 0
        while number < cap and self.hub.rounds.take("ralph"):
            number += 1
            await call.permit(Delegates())
            self.runtime.emit(ev.RoundStarted(number, cap, "ralph: the objective is not proved yet"))
            brief = _BRIEF.format(objective=args.objective, round=number, cap=cap)
            brief += f"\n\n## The last round\n{last}" if last else ""
            job = Assignment(spec, f"Round {number}: {args.objective}", brief, group="ralph")
            worker = consult(self.runtime, lanes, Question(job, _Status()), parent)
            try:
                claim = await worker.answer()
            except NoAnswer:
                claim = "blocked"
            notice = worker.notice
            after = f"after {count(number, 'round')}"
            if claim == "blocked":
                return Result(f"Stopped {after}, with the objective not met.\n\n{notice}", ok=False)
            last = clip(worker.lane.report, REPORT_BYTES)
            if claim == "complete":
                verdict = decide(await self.hub.evidence.verify(regardless=True))
                if verdict.status in GREEN:
                    return Result(f"Complete {after}: {verdict.reason}.\n\n{notice}")
                if verdict.status == "unverified" and not self.hub.evidence.failures():
                    return Result(f"Claimed complete {after}, but unverified: {verdict.reason}.\n\n{notice}", ok=False)
                last += f"\n\nThat claim was false. {self.hub.evidence.failures()}"
            if self.runtime.thread(parent).is_addressed:
                return Result(f"Paused {after}, because the user wrote. The last round:\n{last}", ok=False)
        return Result(f"Not met after {count(number, 'round')}. The last one:\n{last}", ok=False)


def install(hub: Hub) -> None:
    hub.runtime.add_tools(Ralph(hub))
