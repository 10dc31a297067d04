"""Examples: commands that exit 0 when the code does what some of the user's words ask."""

from typing import Literal

from sisyphus_agents.protocol.data import Data

ExampleAuthor = Literal["tester", "reviewer", "author"]
ExampleState = Literal["passed", "failed"]


class Procedure(Data, frozen=True):
    """What is run on a tree: a command, or else a server and the steps to take on its pages."""

    command: str = ""
    serve: str = ""
    page: str = ""

    @property
    def text(self) -> str:
        return self.command or f"{self.serve}\n\n{self.page}"


class Example(Data, frozen=True, omit_defaults=False):
    """An example, with its results so far. A reviewer's example is a defect that it has shown."""

    id: str  # the same procedure always has the same one
    name: str  # for a defect, the problem
    quote: str  # the user's words; empty for a defect
    by: ExampleAuthor
    procedure: Procedure
    stays: bool = False  # it holds on the old code too, and must go on holding
    turn: int = 0  # in which it was written
    path: str = ""  # where a defect lies
    line: int = 0
    before: ExampleState | None = None
    after: ExampleState | None = None
    hung_before: bool = False  # it failed there by running out of time
    output_before: str = ""
    output_after: str = ""
    screenshot_before: str = ""  # this and the next are paths, and only a page has them
    screenshot: str = ""
    finding: str = ""  # the id of the finding that it gives while it fails
    proves: bool = False  # it fails without the change and passes with it


class DroppedExample(Data, frozen=True):
    """An example that does not count, and is shown as such."""

    id: str
    name: str
    quote: str
    by: ExampleAuthor
    procedure: Procedure
    why: str  # such as "it passes on the old code already"
    turn: int = 0
