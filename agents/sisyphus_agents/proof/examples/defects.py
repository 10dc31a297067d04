"""Adds a review's defects to a proof. One with a command counts only if that fails, and a minor one is only shown."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from sisyphus_agents.proof.change import Change
from sisyphus_agents.proof.examples.admission import MOST_AT_ONCE, dropped, id_of
from sisyphus_agents.proof.examples.judging import HeldTo, judge
from sisyphus_agents.proof.examples.runner import ExampleRunner
from sisyphus_agents.proof.findings import Place, finding
from sisyphus_agents.protocol.examples import Example, Procedure
from sisyphus_agents.protocol.proof import Finding, Proof, Remark
from sisyphus_agents.protocol.text import count, encodable, headline


@dataclass(frozen=True)
class Defect:
    problem: str
    place: Place
    procedure: Procedure | None = None  # fails while the defect stands
    is_minor: bool = False  # it is shown to the user, and stops nothing

    def is_among(self, example_ids: Collection[str]) -> bool:
        return self.procedure is not None and id_of(self.procedure) in example_ids

    def dispute(self) -> Finding:
        return finding("disputed", self.place, self.problem, about=self.problem)

    def remark(self) -> Remark:
        problem = headline(encodable(self.problem), 500)
        return Remark(encodable(self.place.path), self.place.line, f"a minor fault, by the reviewer: {problem}")

    def example(self, turn: int) -> Example:
        procedure = self.procedure
        assert procedure
        problem = headline(encodable(self.problem), 500)
        path = encodable(self.place.path)
        return Example(id_of(procedure), problem, "", "reviewer", procedure, turn=turn, path=path, line=self.place.line)


async def with_defects(
    proof: Proof, reported: Sequence[Defect], change: Change, runner: ExampleRunner, turn: int
) -> Proof:
    """Return the reviewed proof. A defect whose command could not be tried counts as one that has none."""
    remarks = [defect.remark() for defect in reported if defect.is_minor][:MOST_AT_ONCE]
    defects = [defect for defect in reported if not defect.is_minor]
    known = {example.id for example in proof.examples}
    judged = await judge(HeldTo(_new_examples(defects, known, turn)), change, runner)
    shown = [example for example in judged.examples if example.after == "failed"]
    not_reproduced = [
        dropped(example, "its command passes, so it was not reproduced")
        for example in judged.examples
        if example.after == "passed"
    ]

    tried = known | judged.ids
    disputed = [defect.dispute() for defect in defects if not defect.is_among(tried)]
    number = len(shown) + len(disputed)
    return replace(
        proof,
        findings=(*proof.findings, *judged.findings, *disputed),
        remarks=(*remarks, *proof.remarks),
        examples=(*proof.examples, *shown),
        dropped_examples=(*proof.dropped_examples, *judged.dropped, *not_reproduced),
        review=f"The reviewer found {count(number, 'defect') if number else 'no defect'}.",
        is_reviewed=True,
    )


def _new_examples(defects: Sequence[Defect], known: Collection[str], turn: int) -> list[Example]:
    """Return an example for each distinct command of the defects that the proof has not run already."""
    examples = [defect.example(turn) for defect in defects if defect.procedure]
    new = {example.id: example for example in examples if example.id not in known}
    return list(new.values())[:MOST_AT_ONCE]
