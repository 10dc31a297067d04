"""What the working tree changes, compared with one of the user's commits."""

import os
from pathlib import Path

from sisyphus_agents.changes.snapshots import HUGE_BYTES
from sisyphus_agents.git.run import GitError, git, names
from sisyphus_agents.project.generated import is_disposable
from sisyphus_agents.protocol.errors import UsageError
from sisyphus_agents.protocol.files import Texts
from sisyphus_agents.protocol.text import encodable, headline


def find_base(root: Path, ref: str | None) -> str:
    """HEAD, or the commit at which HEAD left `ref`."""

    def ask(*args: str) -> str:
        try:
            return git(root, *args).decode().strip()
        except GitError:
            return ""

    if not ask("rev-parse", "--git-dir"):
        raise UsageError("This is not a git repository, so there is nothing to compare with.")
    if not (head := ask("rev-parse", "--verify", "-q", "HEAD")):
        raise UsageError("This repository has no commit yet, so there is nothing to compare with.")
    if ref is None:
        return head
    shown = headline(ref)
    if not (other := ask("rev-parse", "--verify", "-q", "--end-of-options", f"{ref}^{{commit}}")):
        branch = shown.removeprefix("origin/")
        fetch = f"git fetch origin {branch}:refs/remotes/origin/{branch}"
        raise UsageError(
            f"There is no commit {shown}. If it is a remote branch, run `{fetch}` and pass origin/{branch}."
        )
    if not (base := ask("merge-base", other, head)):
        is_shallow = ask("rev-parse", "--is-shallow-repository") == "true"
        advice = " This clone is shallow: run `git fetch --unshallow` first." if is_shallow else ""
        raise UsageError(f"HEAD and {shown} have no commit in common.{advice}")
    return base


def changes_since(root: Path, commit: str) -> Texts:
    """Untracked files included, and ignored or huge ones not."""
    listed = names(git(root, "diff-index", "-z", "--no-renames", "--ignore-submodules", commit))
    blobs = {path: row.split()[2] for row, path in zip(listed[::2], listed[1::2], strict=True)}
    old = contents(root, [blob for blob in blobs.values() if blob.strip("0")])
    untracked = names(git(root, "ls-files", "-z", "--others", "--exclude-standard"))
    texts = {}
    for path in sorted({*blobs, *(one for one in untracked if not any(map(is_disposable, one.split("/"))))}):
        before, file = old.get(blobs.get(path, "")), root / path
        after: bytes | None
        if file.is_symlink():
            after = os.fsencode(os.readlink(file))
        elif file.is_file() and file.stat().st_size > HUGE_BYTES:
            continue
        else:
            after = file.read_bytes() if file.is_file() else None
        is_same = before == after or (before and after and before == after.replace(b"\r\n", b"\n"))
        if not is_same and not (before or b"").startswith(b"version https://git-lfs"):
            texts[encodable(path)] = before, after
    return texts


def messages_since(root: Path, commit: str) -> str:
    return git(root, "log", "--no-show-signature", "--format=%B", f"{commit}..HEAD").decode(errors="replace").strip()


def contents(root: Path, blobs: list[str]) -> dict[str, bytes]:
    output, at, found = git(root, "cat-file", "--batch", feed="".join(f"{blob}\n" for blob in blobs).encode()), 0, {}
    for blob in blobs:
        end = output.index(b"\n", at)
        if (size := output[at:end].split()[-1]) == b"missing":
            raise UsageError("This clone lacks the base's files. Fetch them with `git fetch --refetch --no-filter`.")
        found[blob] = output[end + 1 : end + 1 + int(size)]
        at = end + int(size) + 2
    return found
