"""How an agent writes an example, and how it is told what became of it."""

import textwrap
from typing import Self

from pydantic import Field, model_validator

from sisyphus_agents.orchestration.forms import Call
from sisyphus_agents.proof.examples.admission import id_of
from sisyphus_agents.proof.pages.errand import check_script
from sisyphus_agents.protocol.events import ExamplesJudged
from sisyphus_agents.protocol.examples import Example, ExampleAuthor, Procedure
from sisyphus_agents.protocol.text import count, encodable, headline
from sisyphus_agents.tools.base import Arguments

_LONGEST_COMMAND = 20_000


class ProcedureArguments(Arguments):
    command: str = Field(default="", max_length=_LONGEST_COMMAND, description="For bash, in the project's root")
    serve: str = Field(default="", max_length=_LONGEST_COMMAND, description="Or: starts the web app on $PORT")
    page: str = Field(
        default="",
        max_length=_LONGEST_COMMAND,
        description='With `serve`: sync Playwright Python with `page` and `expect`, from page.goto("/")',
    )

    @model_validator(mode="after")
    def _has_something_to_run(self) -> Self:
        given = {name for name in ("command", "serve", "page") if getattr(self, name).strip()}
        if given not in ({"command"}, {"serve", "page"}):
            raise ValueError("give either a `command`, or both `serve` and `page`")
        check_script(self.procedure.page)
        return self

    @property
    def procedure(self) -> Procedure:
        if self.command.strip():
            return Procedure(encodable(self.command))
        return Procedure(serve=encodable(self.serve), page=textwrap.dedent(encodable(self.page).lstrip("\ufeff")))


class ExampleArguments(ProcedureArguments):
    name: str = Field(description="A few words for the user")
    quote: str = Field(description="The user's own words that ask for this, copied exactly")
    stays: bool = Field(default=False, description="True if it passes on the old code too, and must go on passing")

    def example(self, by: ExampleAuthor, turn: int) -> Example:
        name = headline(encodable(self.name), 100)
        quote = headline(encodable(self.quote), 400)
        return Example(id_of(self.procedure), name, quote, by, self.procedure, self.stays, turn)


class Submission(Arguments):
    examples: tuple[ExampleArguments, ...]

    def report(self) -> str:
        names = [f"- {headline(example.name, 100)}" for example in self.examples[:10]]
        # A finished lane folds to its last line, so that one sums up.
        return "\n".join([*names, "", f"Wrote {count(len(self.examples), 'example')}."]) if names else "No examples"


SUBMIT_EXAMPLES = Call(
    "submit_examples",
    "Gives examples: commands that exit 0 only when the code does what the quoted words ask. The list may be empty.",
    Submission,
    Submission.report,
)


def admission_text(judged: ExamplesJudged) -> str:
    lines = [f"Kept: {example.name}" for example in judged.kept]
    lines += [f"Dropped: {example.name}: {example.why}" for example in judged.dropped]
    return "\n".join(lines)
