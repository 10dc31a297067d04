"""What snapshots need to know of the user's own repository, which is only ever read."""

import codecs
import os
from functools import cached_property
from pathlib import Path

from sisyphus_agents.changes.head_moves import HeadMoves
from sisyphus_agents.changes.objects import Objects
from sisyphus_agents.git import repository
from sisyphus_agents.git.run import GitError, layout_of, names, stamp, users_file
from sisyphus_agents.protocol.files import Pair


class Repository:
    """With no repository, or a broken one, every answer is empty."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._moves = HeadMoves(root)

    def ignore_rules(self) -> bytes:
        """Return the global rules, then those of info/exclude. The user writes these, and git cannot print them."""
        files = self._global_rules, layout_of(self.root).shared / "info/exclude"
        texts = (file.read_bytes() if os.path.isfile(file) else b"" for file in files)
        return b"\n".join(text.removeprefix(codecs.BOM_UTF8) for text in texts)

    def index_stamp(self) -> tuple[int, ...]:
        return stamp(layout_of(self.root).own / "index")

    def tracked(self) -> set[str]:
        try:
            return set(repository.Repository(self.root).tracked())
        except GitError:
            return set()

    def tracked_but_ignored(self, rules: Path) -> set[str]:
        options = ("--cached", "--ignored", "--exclude-standard", f"--exclude-from={rules}")
        try:
            return set(names(repository.Repository(self.root)("ls-files", "-z", *options)))
        except GitError:
            return set()

    def head(self) -> str:
        try:
            return repository.Repository(self.root).head()
        except GitError:
            return ""

    def reflog_size(self) -> int:
        return self._moves.mark()

    def reset_from(self, reflog_size: int) -> str:
        return self._moves.reset_from(reflog_size)

    def without_checkouts(self, pairs: dict[str, Pair], reflog_size: int, objects: Objects) -> dict[str, Pair]:
        return self._moves.without_checkouts(pairs, reflog_size, objects)

    @cached_property
    def _global_rules(self) -> Path:
        return users_file(self.root, "core.excludesFile", usual_name="ignore")
