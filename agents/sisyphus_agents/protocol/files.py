"""File contents and edits, as the log records them."""

from collections.abc import Mapping
from typing import Literal

from sisyphus_agents.protocol.data import Data

# By a file tool, a foreground command, a background job or a check.
# A "revert" is the user's, but is put down to the agent and the turn whose work it trims.
How = Literal["tool", "command", "background", "check", "revert"]
# How the author of a process's edit is known: its write was seen, or it ran at the time. An "unsure" edit may hold
# the user's work too.
Certainty = Literal["seen", "timing", "unsure"]


class Version(Data, frozen=True, array_like=True):
    """What a file holds. None stands for no file."""

    blob: str
    mode: int  # one of git's three, or the exact one of a private or read-only file


Pair = tuple[Version | None, Version | None]
# Each changed file's bytes before and after; None where it did not exist.
Texts = Mapping[str, tuple[bytes | None, bytes | None]]


class FileEdit(Data, frozen=True):
    path: str  # from the workspace root; absolute for a file outside it
    before: Version | None
    after: Version | None
    by: str
    how: How
    ignored: bool = False  # git ignores the file, or it is huge, so only undo cares
    certainty: Certainty = "timing"

    @property
    def is_unsure(self) -> bool:
        """Say whether undo leaves it unless it is picked. A job runs too long for timing to tell anything."""
        return self.certainty == "unsure" or (self.how == "background" and self.certainty == "timing")

    @property
    def is_by_timing(self) -> bool:
        return self.certainty == "timing" and self.how in ("command", "check", "background")
