"""A tree to run a procedure on, and how the procedure ended there."""

from dataclasses import dataclass
from typing import Literal

from msgspec.structs import replace

from sisyphus_agents.changes.snapshots import Snapshot
from sisyphus_agents.proof.pages.judging import judge
from sisyphus_agents.proof.pages.visit import Visit
from sisyphus_agents.proof.pages.wording import describe
from sisyphus_agents.proof.scenario import Overlay
from sisyphus_agents.protocol.data import Data
from sisyphus_agents.protocol.examples import ExampleState

Ending = Literal["passed", "failed", "timed out", "blocked"]  # a blocked one says nothing of the code


@dataclass(frozen=True)
class Tree:
    """A snapshot of the project, with some files replaced."""

    snapshot: Snapshot
    overlay: Overlay
    is_sabotage: bool = False  # it is the new code, broken on purpose


class Trial(Data, frozen=True):
    """How a procedure ended on one tree."""

    ending: Ending
    output: str
    exit_code: int | None = None
    screenshot: str = ""
    visit: Visit | None = None  # only a page has one
    why_blocked: str = "it needs the network or something else that the sandbox hides"

    @property
    def state(self) -> ExampleState:
        return "passed" if self.ending == "passed" else "failed"

    @property
    def text(self) -> str:
        """The output, and then how it ended."""
        endings = {
            "passed": "[Exit code 0]",
            "failed": f"[Exit code {self.exit_code}]",
            "timed out": "[It ran out of time]",
            "blocked": "[The sandbox stopped it: there is no network, and secrets are hidden]",
        }
        if self.visit:
            endings["passed"] = "[Its steps passed]"
            endings["failed"] = "[The page failed]"
            endings["blocked"] = f"[This says nothing of the change, as {self.why_blocked}]"
        return f"{self.output.rstrip()}\n{endings[self.ending]}".lstrip("\n")

    def held_against(self, earlier: "Trial") -> "Trial":
        """Return it as it counts beside a trial of earlier code. A page fails by any error that is new."""
        if not (self.visit and earlier.visit):
            return self
        described = replace(self, output=describe(self.visit, earlier.visit))
        judgement = judge(self.visit, earlier.visit)
        if judgement.outcome == "undecided":
            return replace(described, ending="blocked", why_blocked=judgement.why)
        if judgement.outcome == "new error":
            return replace(described, ending="failed")
        return described
