"""Runs git, `gh` and `glab` as the user would: with their hooks, their logins and their terminal."""

import os
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

from sisyphus_agents.git.variables import without_repository
from sisyphus_agents.protocol.errors import Refusal
from sisyphus_agents.protocol.text import clip, encodable, printable

_COMPLAINT_BYTES = 2_000


class ProgramFailed(Refusal):
    """The message is what the program said."""


class Programs:
    def __init__(self, root: Path, environment: Mapping[str, str]) -> None:
        self._root = root
        self._environment = without_repository(environment) | _terminal_variables(environment)

    def output(self, *command: str, feed: str = "") -> str:
        """Return what a command prints. Raises ProgramFailed."""
        done = self._run(command, feed, {}, capture_output=True)
        if done.returncode != 0:
            said = printable((done.stderr or done.stdout).decode(errors="replace")).strip()
            raise ProgramFailed(clip(said, _COMPLAINT_BYTES) or f"It ended with code {done.returncode}.")
        return os.fsdecode(done.stdout)

    def succeeds(self, *command: str, feed: str = "", variables: Mapping[str, str] | None = None) -> bool:
        """Run a command in view of the user, since its hooks may take long or ask something."""
        sys.stderr.flush()
        return self._run(command, feed, variables or {}, stdout=2).returncode == 0

    def _run(
        self,
        command: tuple[str, ...],
        feed: str,
        variables: Mapping[str, str],
        *,
        capture_output: bool = False,
        stdout: int | None = None,
    ) -> "subprocess.CompletedProcess[bytes]":
        return subprocess.run(
            command,
            cwd=self._root,
            env={**self._environment, **variables},
            input=encodable(feed).encode(),
            capture_output=capture_output,
            stdout=stdout,
        )


def _terminal_variables(environment: Mapping[str, str]) -> dict[str, str]:
    """GnuPG finds the terminal only by a variable. With no terminal, git must fail and not wait for a password."""
    if not os.isatty(0):
        return {"GIT_TERMINAL_PROMPT": environment.get("GIT_TERMINAL_PROMPT", "0")}
    return {"GPG_TTY": os.ttyname(0)}
