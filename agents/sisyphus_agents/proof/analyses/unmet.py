"""Does the new code do what the request's examples ask? Unlike the other analyses, this one needs no check."""

from sisyphus_agents.proof.examples.judging import judge
from sisyphus_agents.proof.examples.runner import ExampleRunner
from sisyphus_agents.proof.inquiry import Answer, CouldNotJudge, Inquiry
from sisyphus_agents.protocol.records import Check
from sisyphus_agents.protocol.text import count


async def analyse(inquiry: Inquiry) -> list[Answer]:
    if not inquiry.terms.examples:
        return []
    held_to = await inquiry.terms.examples()
    if held_to.examples:
        inquiry.show(Check("examples", count(len(held_to.examples), "example"), "running"))
    judged = inquiry.judged = await judge(held_to, inquiry.change, ExampleRunner(inquiry.lab))
    judged.dropped += held_to.dropped
    return [*judged.findings, *map(CouldNotJudge, judged.not_run)]
