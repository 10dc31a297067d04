"""The user's commits, branches and stored files, read through GitPython."""

import os
import stat
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from sisyphus_agents.git.entries import Difference, Entry, differences, tree_entries
from sisyphus_agents.git.repository import require_repository
from sisyphus_agents.git.run import OR_NONE, GitError, MissingContent, failure

if TYPE_CHECKING:
    from sisyphus_agents.git.hardened import HardenedGit


class History:
    """Only reads, and leaves no process running. Raises GitError."""

    def __init__(self, root: Path) -> None:
        require_repository(root)
        self._root = root

    def commit(self, name: str) -> str:
        """Return the commit that a branch, a tag or any other revision stands for, or "" if there is none."""
        if "\0" in name:
            return ""
        return self._word("rev-parse", "--verify", "-q", "--end-of-options", f"{name}^{{commit}}")

    def merge_base(self, first: str, second: str) -> str:
        """Return the latest commit that two commits have in common, or "" if they have none."""
        return self._word("merge-base", first, second)

    def latest_merge(self, since: float) -> tuple[str, str] | None:
        """Return our side and the other of the merge that is under way, or else of the last one since that time."""
        for name in ("MERGE_HEAD", "REBASE_HEAD", "CHERRY_PICK_HEAD"):
            if other := self.commit(name):
                return self.commit("HEAD" if name == "MERGE_HEAD" else f"{name}^"), other
        merges = self._log("%P", "--merges", "--first-parent", "--max-count=1", f"--max-age={int(since)}", "HEAD")
        if not merges:
            return None
        ours, other, *_ = merges[0].split()
        return ours, other

    def is_shallow(self) -> bool:
        return self._word("rev-parse", "--is-shallow-repository") == "true"

    def first_left_behind(self, refs: Sequence[str]) -> str:
        """Return the short name of the first of these refs that exists and lacks HEAD, or "" if none does."""
        layout = "--format=%(refname) %(if)%(symref)%(then)%(symref:short)%(else)%(refname:short)%(end)"
        rows = self._ask("for-each-ref", "--no-contains=HEAD", layout, *refs).splitlines()
        short_names = dict(os.fsdecode(row).split(" ", 1) for row in rows)
        return next((short_names[ref] for ref in refs if ref in short_names), "")

    def subjects(self, count: int) -> list[str]:
        """Return the subjects of the latest commits that are not merges."""
        return self._log("%s", f"--max-count={count}", "--no-merges", "HEAD")

    def messages_since(self, commit: str) -> list[str]:
        return self._log("%B", f"{commit}..HEAD")

    def files(self, commit: str) -> dict[str, Entry]:
        return self._entries("-r", commit)

    def file(self, commit: str, path: str) -> Entry | None:
        return self._entries(commit, "--", path).get(path)

    def differences(self, old: str, new: str) -> list[Difference]:
        return differences(self._ask("diff-tree", "-r", "--raw", "-z", "--no-renames", old, new, "--"))

    def blobs(self, ids: Iterable[str]) -> dict[str, bytes]:
        """Return contents as git stores them. One process reads them all."""
        git = self._open()
        try:
            return {blob: git.get_object_data(blob)[3] for blob in set(ids)}
        except (ValueError, BrokenPipeError):
            raise MissingContent from None
        finally:
            git.clear_cache()

    def _log(self, layout: str, *revisions: str) -> list[str]:
        # Before the first commit HEAD is missing, and the log is empty.
        output = self._ask("log", "-z", "--ignore-missing", "--encoding=UTF-8", f"--format={layout}", *revisions, "--")
        return output.decode(errors="replace").split("\0")[:-1]

    def _entries(self, *args: str) -> dict[str, Entry]:
        entries = tree_entries(self._ask("ls-tree", "-z", *args))
        return {path: entry for path, entry in entries.items() if entry.is_link or stat.S_ISREG(entry.mode)}

    def _word(self, command: str, *args: str) -> str:
        return self._ask(command, *args, exit_codes=OR_NONE).decode().strip()

    def _ask(self, command: str, *args: str, exit_codes: Sequence[int] = (0,)) -> bytes:
        code, output, complaint = getattr(self._open(), command)(
            *args,
            with_extended_output=True,
            with_exceptions=False,
            stdout_as_string=False,
            strip_newline_in_stdout=False,
        )
        if code not in exit_codes:
            raise failure(complaint)
        return bytes(output)

    def _open(self) -> "HardenedGit":
        try:
            from sisyphus_agents.git.hardened import HardenedGit
        except ImportError as error:  # GitPython tries git as it is imported
            raise GitError("git does not run") from error
        return HardenedGit(self._root)
