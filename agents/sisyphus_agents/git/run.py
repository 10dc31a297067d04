"""Starts git, and reads what it prints."""

import os
import subprocess
from collections.abc import Container, Iterable
from pathlib import Path

from sisyphus_agents.git.variables import environment

# These keep git from running a program that a repository names.
NO_PROGRAMS = ("-c", "core.fsmonitor=false", "-c", f"core.hooksPath={os.devnull}", "-c", "log.showSignature=false")
OR_NONE = (0, 1)  # the exit codes of a question to which git may find no answer


class GitError(OSError):
    """Git refused or failed. The message is git's own reason."""


class MissingContent(GitError):
    def __init__(self) -> None:
        super().__init__("this clone lacks some of its files. Fetch them with `git fetch --refetch --no-filter`")


def git(
    folder: Path,
    *args: str,
    feed: bytes = b"",
    env: dict[str, str] | None = None,
    timeout: float = 300,
    exit_codes: Container[int] = (0,),
) -> bytes:
    """Run git with no hook and no file monitor, and return what it prints. Raise GitError for another exit code."""
    done = subprocess.run(
        ["git", *NO_PROGRAMS, *args],
        cwd=folder,
        env=environment(env or {}),
        input=feed,
        capture_output=True,
        timeout=timeout,
        start_new_session=True,  # Ctrl+C must not cut short the record of what a command did
    )
    if done.returncode not in exit_codes:
        raise failure(done.stderr.decode(errors="replace"))
    return done.stdout


def failure(complaint: str) -> GitError:
    """Make an error of what git printed when it failed."""
    lines = [line.strip() for line in complaint.strip().splitlines()] or ["git failed"]
    reason = next((line for line in lines if line.startswith("fatal: ")), lines[-1]).removeprefix("fatal: ")
    if remedy := next((line for line in lines if "--add safe.directory" in line), None):
        return GitError(f"git refuses this repository, because another user owns it. If you trust it, run `{remedy}`")
    if "promisor remote" in complaint and "lazy fetching disabled" in complaint:
        return MissingContent()
    return GitError(reason)


def names(output: bytes) -> list[str]:
    """Split what git prints with `-z`."""
    return os.fsdecode(output).split("\0")[:-1]


def listed(paths: Iterable[str]) -> bytes:
    """Join what git reads with `-z`."""
    return b"".join(os.fsencode(path) + b"\0" for path in paths)


def as_path(output: bytes) -> str:
    """Read the one path that git has printed."""
    return os.fsdecode(output.removesuffix(b"\n"))
