"""Asks Hades to judge a draft against a boulder's custom criteria."""

import functools
from collections.abc import Sequence

from pydantic import Field

from sisyphus_agents.loop.agent import Agent
from sisyphus_agents.orchestration.consult import NoAnswer
from sisyphus_agents.orchestration.forms import Call
from sisyphus_agents.protocol.errors import Refusal
from sisyphus_agents.specs.crew import Crew
from sisyphus_agents.tools.base import Arguments


class Ruling(Arguments):
    criterion: int = Field(description="Its number, from 1.")
    passed: bool = Field(alias="pass")
    reason: str | None = Field(default="", description="For a failure, what the writer must change.")


class Rulings(Arguments):
    verdicts: tuple[Ruling, ...]

    def report(self) -> str:
        passes = sum(ruling.passed for ruling in self.verdicts)
        lines = [f"{passes} of {len(self.verdicts)} pass"]
        for ruling in self.verdicts:
            lines.append(f"{ruling.criterion}. {'pass' if ruling.passed else 'fail'}: {ruling.reason or ''}")
        return "\n".join(lines)

    def on(self, criterion: int) -> Ruling | None:
        """Return the ruling on a criterion. Of two that disagree, the failure holds."""
        given = [ruling for ruling in self.verdicts if ruling.criterion == criterion]
        return min(given, key=lambda ruling: ruling.passed, default=None)


_SUBMIT_VERDICTS = Call(
    "submit_verdicts", "Gives your verdict on each numbered criterion. This ends your work.", Rulings, Rulings.report
)


async def judge(crew: Crew, boulder: Agent, task: str, brief: str, criteria: int) -> list[Ruling | None]:
    """Return a ruling for each of the numbered criteria, with None where Hades gave none."""
    check = functools.partial(_check_numbers, criteria)
    try:
        rulings = (await crew.ask(boulder, "hades", task, brief, _SUBMIT_VERDICTS, check)).value
    except NoAnswer:
        return [None] * criteria
    return [rulings.on(number) for number in range(1, criteria + 1)]


async def _check_numbers(total: int, rulings: Rulings) -> None:
    """A wrong number matters where it may stand for a real one, as when counting from 0, or holds the only failure."""
    real = [ruling for ruling in rulings.verdicts if 1 <= ruling.criterion <= total]
    strays = [ruling for ruling in rulings.verdicts if ruling not in real]
    is_complete = len({ruling.criterion for ruling in real}) == total
    if strays and not (is_complete and _all_pass(real) == _all_pass(rulings.verdicts)):
        raise Refusal(f"There is no criterion {strays[0].criterion}. Number them from 1 to {total}, and answer again.")


def _all_pass(rulings: Sequence[Ruling]) -> bool:
    return all(ruling.passed for ruling in rulings)
