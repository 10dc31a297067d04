"""Tells what the user's repository tracks and ignores, for work that must go on where there is none."""

import codecs
import os
from functools import cached_property
from pathlib import Path

from sisyphus_agents.git.layout import layout_of, stamp, users_file
from sisyphus_agents.git.repository import Repository
from sisyphus_agents.git.run import GitError, names


class Tracking:
    """With no repository, or a broken one, every answer is empty."""

    def __init__(self, root: Path) -> None:
        self.root = root

    def ignore_rules(self) -> bytes:
        """Return the global rules, then those of info/exclude. The user writes these, and git cannot print them."""
        files = self._global_rules, layout_of(self.root).shared / "info/exclude"
        texts = (file.read_bytes() if os.path.isfile(file) else b"" for file in files)
        return b"\n".join(text.removeprefix(codecs.BOM_UTF8) for text in texts)

    def index_stamp(self) -> tuple[int, ...]:
        return stamp(layout_of(self.root).own / "index")

    def tracked(self) -> set[str]:
        try:
            return set(Repository(self.root).tracked())
        except GitError:
            return set()

    def tracked_but_ignored(self, rules: Path) -> set[str]:
        options = ("--cached", "--ignored", "--exclude-standard", f"--exclude-from={rules}")
        try:
            return set(names(Repository(self.root)("ls-files", "-z", *options)))
        except GitError:
            return set()

    def head(self) -> str:
        try:
            return Repository(self.root).head()
        except GitError:
            return ""

    @cached_property
    def _global_rules(self) -> Path:
        return users_file(self.root, "core.excludesFile", usual_name="ignore")
