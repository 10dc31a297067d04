"""A change as it is reviewed: its files, their hunks, and what the proof says of their lines."""

from typing import Literal

from sisyphus_agents.protocol.data import Data
from sisyphus_agents.protocol.proof import Finding

ScopeKind = Literal["turn", "session", "uncommitted", "branch"]
# Some lines; a whole file that is new, deleted, binary or a link; a new name; or the executable bit.
HunkKind = Literal["lines", "file", "rename", "mode"]
FileCode = Literal["A", "M", "D", "R"]
Staging = Literal["", "partly staged", "staged", "committed"]


class Scope(Data, frozen=True):
    """What the files as they stand are compared with."""

    kind: ScopeKind = "turn"  # the latest in which agents changed files
    base: str = ""  # of a branch; empty for the repository's main one
    split: bool = False  # each unbroken run of changed lines is a hunk of its own


class ChangedFile(Data, frozen=True):
    path: str
    code: FileCode = "M"
    added: int = 0
    removed: int = 0
    old_path: str = ""
    staging: Staging = ""


class ChangeList(Data, frozen=True):
    files: tuple[ChangedFile, ...] = ()
    turn: int = 0  # the latest in which agents changed files
    root: str = ""  # the folder that the paths start from
    in_git: bool = False
    base: str = ""  # the branch that was asked for, else the main one if HEAD has left it


class Hunk(Data, frozen=True):
    id: str  # changes with anything that it shows
    kind: HunkKind = "lines"
    heading: str = ""  # the function that it is in, or what happened to the file
    old_start: int = 1
    new_start: int = 1
    lines: tuple[str, ...] = ()  # each after its sign: a space, +, -, or \ for git's note on a missing newline
    staging: Staging = ""


class FileDiff(Data, frozen=True):
    file: ChangedFile
    hunks: tuple[Hunk, ...] = ()
    note: str = ""  # why there is no hunk
    # From the proof, at the lines where they stand now:
    ran: tuple[int, ...] = ()
    missed: tuple[int, ...] = ()
    findings: tuple[Finding, ...] = ()


class CommitPreview(Data, frozen=True):
    files: tuple[ChangedFile, ...]
    is_staged: bool  # else nothing is, and these files would be committed whole
    branch: str = ""
    is_the_sessions: bool = False  # they are all that the session has changed, and not just those in view
    verdict: str = ""  # on the session's whole change
    is_signed: bool = False  # so git may need the terminal, to ask for a passphrase
