"""What the program tells of a proved change, before it is put into any format."""

from typing import Literal

from sisyphus_agents.protocol.data import Data
from sisyphus_agents.protocol.proof import Proof
from sisyphus_agents.protocol.records import Evidence, Status

ReportFormat = Literal["text", "json", "markdown", "github"]


class Report(Data, frozen=True):
    status: Status
    reason: str
    evidence: Evidence
    commit: str = ""  # the one that was proved, or else the one that is checked out; empty outside git
    is_committed: bool = False  # the runs were on `commit` itself, and not on the working files
    base: str = ""  # the commit that it was compared with, where that is known
    command: str = ""  # that repeats the proof

    @property
    def proof(self) -> Proof:
        """The proof. Work that was cut off has none, and gets an empty one."""
        return self.evidence.proof or Proof("unverified", self.reason)

    @property
    def sentence(self) -> str:
        return f"{self.status}: {self.reason}" if self.reason else self.status

    @property
    def subject(self) -> str:
        """What was proved, with each commit in backticks."""
        if not self.commit:
            return "the files as they stood"
        what = f"commit `{self.commit[:12]}`"
        if not self.is_committed:
            what = f"the working files, with {what} checked out"
        return f"{what}, against `{self.base[:12]}`" if self.base not in ("", self.commit) else what
