"""What the user has approved for this session or project. The project's approvals are kept outside the repository."""

import shlex
from pathlib import Path
from typing import Literal

import msgspec

from sisyphus_agents.config.files import read_toml, write_toml
from sisyphus_agents.protocol.errors import UsageError
from sisyphus_agents.workspace.commands.programs import plainly

STAGE, COMMIT = ("git", "add"), ("git", "commit")  # two halves of one act

Scope = Literal["session", "project"]
Kind = Literal["run", "unsandboxed", "reveal", "edit", "secret", "discard", "fetch", "act"]
# These hold a command prefix, and each covers those before it. The others hold a path, a host or a tool's name.
_PREFIXED: tuple[Kind, ...] = ("run", "unsandboxed", "reveal")


class Grant(msgspec.Struct, frozen=True):
    kind: Kind
    subject: str


class Approvals:
    def __init__(self, file: Path, allow: tuple[str, ...]) -> None:
        self._file = file
        self._grants = {*self._saved(), *(Grant("unsandboxed", _checked(prefix)) for prefix in allow)}

    def __contains__(self, grant: Grant) -> bool:
        return grant in self._grants

    def covers(self, words: tuple[str, ...], kind: Kind) -> bool:
        """Approving a command in the sandbox does not approve it outside, nor does that show it secrets."""
        kinds = _PREFIXED[_PREFIXED.index(kind) :]
        prefixes = [tuple(shlex.split(grant.subject)) for grant in tuple(self._grants) if grant.kind in kinds]
        if COMMIT in prefixes:
            prefixes.append(STAGE)
        # The program's own check calls the virtualenv's Python directly.
        prefixes += [inner for prefix in prefixes if prefix[:2] == ("uv", "run") and (inner := plainly(prefix)[2:])]
        pairs = [pair for prefix in prefixes for pair in ((words, prefix), (plainly(words), plainly(prefix)))]
        return any(command[: len(prefix)] == prefix for command, prefix in pairs)

    def add(self, grants: tuple[Grant, ...], scope: Scope) -> None:
        self._grants.update(grants)
        if scope == "project":
            # Read again, since another session may have added some.
            write_toml(self._file, {"approved": msgspec.to_builtins(list(dict.fromkeys([*self._saved(), *grants])))})

    def _saved(self) -> list[Grant]:
        try:
            grants = msgspec.convert(read_toml(self._file).get("approved", []), list[Grant])
            if all(shlex.split(grant.subject) for grant in grants if grant.kind in _PREFIXED):
                return grants
            problem = "a command prefix is empty"
        except (msgspec.ValidationError, ValueError) as error:
            problem = str(error)
        raise UsageError(f"{self._file} is damaged: {problem}. Delete it to forget this project's approvals.")


def _checked(prefix: str) -> str:
    try:
        words = shlex.split(prefix)
    except ValueError as error:
        raise UsageError(f"--allow {prefix!r} is not the start of a command: {str(error).lower()}.") from None
    if not words:
        raise UsageError('--allow needs the start of a command, such as --allow "git commit".')
    return shlex.join(words)
