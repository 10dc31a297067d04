"""Examples in words, which are the same on every front end."""

from sisyphus_agents.protocol.examples import DroppedExample, Example, ExampleAuthor
from sisyphus_agents.protocol.proof import Proof
from sisyphus_agents.protocol.text import headline

_AUTHORS: dict[ExampleAuthor, str] = {"tester": "the tester", "reviewer": "the reviewer", "author": "the agent"}
_NOW = {"passed": "passes now", "failed": "fails now", None: "not run on the new code yet"}
_LONGEST_PART = 200


def written_by(example: Example | DroppedExample) -> str:
    return f"by {_AUTHORS[example.by]}"


def result_before(example: Example) -> str:
    """A defect came with the change, so what matters is that its command failed when the reviewer ran it."""
    if not example.quote:
        return "failed in review"
    return f"{example.before or 'not run'} before"


def result_now(example: Example) -> str:
    return _NOW[example.after]


def example_lines(proof: Proof) -> list[str]:
    """Return a line for each example, with the dropped ones last."""
    kept = [f"{_opening(example)}: {result_before(example)}, {result_now(example)}" for example in proof.examples]
    dropped = [f"{_opening(example)}: dropped, as {example.why}" for example in proof.dropped_examples]
    return [*kept, *dropped]


def _opening(example: Example | DroppedExample) -> str:
    name = headline(example.name, _LONGEST_PART)
    if not example.quote:
        return f"Example {written_by(example)} ({name})"
    quote = headline(" ".join(example.quote.split()), _LONGEST_PART)
    return f"Example for “{quote}” {written_by(example)} ({name})"
