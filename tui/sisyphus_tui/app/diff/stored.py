"""The diff of another session, as the board shows it. It takes comments, and changes no file."""

from collections.abc import Sequence
from functools import partial
from typing import ClassVar, Self

from textual.binding import BindingType

from sisyphus_agents.protocol.board import SessionChange
from sisyphus_agents.protocol.diffs import ChangedFile, FileDiff
from sisyphus_agents.protocol.proof import Finding
from sisyphus_tui.app.app_context import AppContext
from sisyphus_tui.app.diff import status
from sisyphus_tui.app.diff.commenting import Recipient
from sisyphus_tui.app.diff.reader import COMMENT_KEYS, FINDING_KEY, HUNK_KEYS, READING_KEYS, SHARED_KEYS, DiffReader
from sisyphus_tui.app.drawing.spans import Line
from sisyphus_tui.app.keys import key_name
from sisyphus_tui.state.comments import kept_comment


class StoredDiff(DiffReader):
    BINDINGS: ClassVar[list[BindingType]] = [*HUNK_KEYS, *COMMENT_KEYS, FINDING_KEY, *READING_KEYS, *SHARED_KEYS]

    def __init__(self, ctx: AppContext, title: str, change: SessionChange, recipient: Recipient) -> None:
        comments = [comment for kept in change.comments if (comment := kept_comment(kept))]
        super().__init__(ctx, title, self._fetch, comments, recipient)
        self._change = change
        self._diffs = {diff.file.path: diff for diff in change.diffs}

    @classmethod
    async def of(cls, ctx: AppContext, title: str, change: SessionChange, recipient: Recipient) -> Self:
        reader = cls(ctx, title, change, recipient)
        await reader.document.set_files([diff.file for diff in change.diffs], "")
        return reader

    def status(self, width: int) -> Line:
        change, keys = self._change, partial(key_name, self.app, StoredDiff)
        waiting = status.waiting(self.findings(), len(self.comments), keys)
        has_coverage = any(diff.ran or diff.missed for diff in change.diffs)
        state = status.verdict(change.status, change.reason)
        return status.status_line(state, has_coverage, self.said, self.page_in_view, waiting, width)

    def findings(self) -> Sequence[Finding]:
        return [finding for diff in self._change.diffs for finding in diff.findings]

    def marked_paths(self) -> set[str]:
        return {diff.file.path for diff in self._change.diffs if diff.missed or diff.findings}

    async def _fetch(self, file: ChangedFile) -> FileDiff:
        return self._diffs[file.path]
