"""What the user has approved for this session or project. The project's approvals are kept outside the repository."""

import shlex
from pathlib import Path
from typing import Literal

import msgspec

from sisyphus_agents.config.files import read_toml, write_toml
from sisyphus_agents.protocol.errors import UsageError

Scope = Literal["session", "project"]
# `run` and `unsandboxed` hold a command prefix; the others a path, a host or a tool's name.
Kind = Literal["run", "unsandboxed", "edit", "secret", "discard", "fetch", "act"]


class Grant(msgspec.Struct, frozen=True):
    kind: Kind
    subject: str


class Approvals:
    def __init__(self, file: Path, allow: tuple[str, ...]) -> None:
        self._file = file
        self._grants = {*self._saved(), *(Grant("unsandboxed", _checked(prefix)) for prefix in allow)}

    def __contains__(self, grant: Grant) -> bool:
        return grant in self._grants

    def covers(self, words: tuple[str, ...], unsandboxed: bool) -> bool:
        """Approving a command in the sandbox does not approve it outside."""
        kinds = ("unsandboxed",) if unsandboxed else ("unsandboxed", "run")
        prefixes = (tuple(shlex.split(grant.subject)) for grant in tuple(self._grants) if grant.kind in kinds)
        return any(words[: len(prefix)] == prefix for prefix in prefixes)

    def add(self, grants: tuple[Grant, ...], scope: Scope) -> None:
        self._grants.update(grants)
        if scope == "project":
            # Read again, since another session may have added some.
            write_toml(self._file, {"approved": msgspec.to_builtins(list(dict.fromkeys([*self._saved(), *grants])))})

    def _saved(self) -> list[Grant]:
        try:
            grants = msgspec.convert(read_toml(self._file).get("approved", []), list[Grant])
            if all(shlex.split(grant.subject) for grant in grants if grant.kind in ("run", "unsandboxed")):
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
