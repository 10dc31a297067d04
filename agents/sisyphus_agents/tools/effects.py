"""What a call would do. A tool declares it, and the gate judges it before the tool runs."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Reads:
    path: Path


@dataclass(frozen=True)
class Edits:
    path: Path
    diff: str = ""


@dataclass(frozen=True)
class Runs:
    command: str
    unsandboxed: bool = False
    # Text typed into a terminal means whatever the program in it takes it for, so it is never proved harmless.
    typed: bool = False
    vouched: bool = False  # a check from the user's config or an approved plan


@dataclass(frozen=True)
class Fetches:
    host: str


@dataclass(frozen=True)
class Delegates:
    """Starts or continues a lane that can write."""


@dataclass(frozen=True)
class Acts:
    """Changes something that we cannot see into, as an MCP tool may."""

    name: str  # what an approval covers
    detail: str = ""
    always_ask: bool = False


Effect = Reads | Edits | Runs | Fetches | Delegates | Acts
