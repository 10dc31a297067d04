"""What the working tree changes, compared with one of the user's commits."""

import asyncio
import os
import shlex
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sisyphus_agents.changes.snapshots import HUGE_BYTES
from sisyphus_agents.git.contents import Claim, Contents
from sisyphus_agents.git.entries import Entry
from sisyphus_agents.git.history import History
from sisyphus_agents.git.repository import NotARepository, Repository
from sisyphus_agents.git.run import NO_PROGRAMS
from sisyphus_agents.project.generated import is_disposable
from sisyphus_agents.protocol.errors import UsageError
from sisyphus_agents.protocol.events import BY_USER
from sisyphus_agents.protocol.files import Texts
from sisyphus_agents.protocol.text import encodable, headline
from sisyphus_agents.workspace.confinement import AS_THE_USER, Confinement
from sisyphus_agents.workspace.shell import Shell

_LFS_POINTER = b"version https://git-lfs"
_FILTER_SECONDS = 120

Sides = tuple[bytes | None, bytes | None]


def find_base(root: Path, ref: str | None) -> str:
    """Return HEAD, or the commit at which HEAD left `ref`. Raises UsageError, as all here do."""
    with _explaining_failure():
        history = History(root)
        if not (head := history.commit("HEAD")):
            raise UsageError("This repository has no commit yet, so there is nothing to compare with.")
        return head if ref is None else _fork_point(history, head, ref)


def messages_since(root: Path, commit: str) -> str:
    with _explaining_failure():
        return "\n".join(History(root).messages_since(commit)).strip()


async def changes_since(root: Path, commit: str, shell: Shell, *, confined: bool = True) -> Texts:
    """Return each changed file as a checkout of the commit would have it, and as it stands.

    Untracked files are included, and ignored or huge ones are not. A filter such as git-crypt is a program of the
    project's, so if `confined` it runs in the sandbox, as the project's checks do.
    """
    with _explaining_failure():
        texts, unfiltered = await asyncio.to_thread(_read_sides, root, commit)
        for path, entry in unfiltered.items():
            confinement = Confinement() if confined and await shell.sandbox() else AS_THE_USER
            stored, after = texts.pop(path)
            try:
                texts[path] = await _run_filter(root, path, entry, shell, confinement), after
            except OSError:
                if not (stored or b"").startswith(_LFS_POINTER):  # one that was never fetched is left out
                    raise
    return {encodable(path): (before, after) for path, (before, after) in sorted(texts.items()) if before != after}


@contextmanager
def _explaining_failure() -> Iterator[None]:
    try:
        yield
    except NotARepository:
        raise UsageError("This is not a git repository, so there is nothing to compare with.") from None
    except OSError as error:
        raise UsageError(encodable(f"The change cannot be read: {str(error).rstrip('.')}.")) from None


def _fork_point(history: History, head: str, ref: str) -> str:
    shown = headline(ref)
    if not (other := history.commit(ref)):
        branch = shown.removeprefix("origin/")
        fetch = f"git fetch origin {branch}:refs/remotes/origin/{branch}"
        raise UsageError(
            f"There is no commit {shown}. If it is a remote branch, run `{fetch}` and pass origin/{branch}."
        )
    if not (base := history.merge_base(other, head)):
        advice = " This clone is shallow: run `git fetch --unshallow` first." if history.is_shallow() else ""
        raise UsageError(f"HEAD and {shown} have no commit in common.{advice}")
    return base


def _read_sides(root: Path, commit: str) -> tuple[dict[str, Sides], dict[str, Entry]]:
    """Return the files that may have changed, and those of them whose old side has yet to go through its filter."""
    repository = Repository(root)
    contents = Contents(repository)
    changed = [file for file in repository.changes_since(commit, renames=False) if not file.is_submodule]
    afters = _as_they_stand(root, [*(file.path for file in changed), *new_files(repository)])
    entries = {file.path: file.old for file in changed if file.old and file.path in afters}
    befores = contents.checked_out(entries)
    for path, entry in entries.items():
        if after := afters[path]:
            befores[path] = contents.with_line_endings_of(after, Claim(path, befores[path], entry))
    unfiltered = {path: entry for path, entry in entries.items() if not (entry.is_link or contents.can_check_out(path))}
    return {path: (befores.get(path), after) for path, after in afters.items()}, unfiltered


def new_files(repository: Repository) -> list[str]:
    return [path for path in repository.untracked() if not any(map(is_disposable, path.split("/")))]


def _as_they_stand(root: Path, paths: list[str]) -> dict[str, bytes | None]:
    return {path: _read(root / path) for path in paths if not _is_huge(root / path)}


def _is_huge(file: Path) -> bool:
    return os.path.lexists(file) and file.lstat().st_size > HUGE_BYTES


def _read(file: Path) -> bytes | None:
    if file.is_symlink():
        return os.fsencode(os.readlink(file))
    return file.read_bytes() if file.is_file() else None


async def _run_filter(root: Path, path: str, entry: Entry, shell: Shell, confinement: Confinement) -> bytes:
    """Return a file as a checkout would write it, whatever program that takes."""
    # The sandbox gives LFS an empty store, so it is pointed back at the real one.
    lfs_store = await asyncio.to_thread(Repository(root).setting, "lfs.storage") or "lfs"
    options = (*NO_PROGRAMS, "-c", f"lfs.storage={lfs_store}")
    command = shlex.join(["git", *options, "cat-file", "--filters", f"--path={path}", entry.blob])
    with tempfile.NamedTemporaryFile(dir=shell.temp) as output:
        done = await shell.run(
            f"{command} > {shlex.quote(output.name)}",
            cwd=root,
            confinement=confinement,
            timeout=_FILTER_SECONDS,
            owner=BY_USER,
        )
        if done.exit_code != 0:
            advice = " To run it outside the sandbox, use `--permissions full`." if confinement.sandboxed else ""
            raise OSError(f"the filter of {path} has failed: {headline(done.output, 200)}.{advice}")
        if os.fstat(output.fileno()).st_size > HUGE_BYTES:
            raise OSError(f"{path} was larger than {HUGE_BYTES // 10**6} MB")
        content = output.read()
    if content.startswith(_LFS_POINTER):
        raise OSError(f"LFS has not fetched {path}")
    return content
