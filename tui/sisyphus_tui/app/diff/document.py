"""The files of a diff as one long text with a cursor. A file is fetched only when it is needed."""

from collections.abc import Awaitable, Callable, Collection, Iterator, Sequence
from typing import NamedTuple

from sisyphus_agents.protocol.diffs import ChangedFile, FileDiff, Hunk
from sisyphus_tui.app.diff.page import Page
from sisyphus_tui.app.diff.rows import DiffRow
from sisyphus_tui.state.comments import Comment

_KEPT_PAGES = 200


class Spot(NamedTuple):
    file: int = 0
    row: int = 0


class Document:
    def __init__(self, fetch: Callable[[ChangedFile], Awaitable[FileDiff]], comments: Sequence[Comment] = ()) -> None:
        self.files: list[ChangedFile] = []
        self.cursor = self.top = Spot()
        self._fetch, self._comments = fetch, comments
        self._pages: dict[str, Page] = {}
        self._fresh: set[str] = set()  # the other pages are drawn only until they have been fetched again
        self._edition = 0

    @property
    def file(self) -> ChangedFile:
        return self.files[self.cursor.file]

    @property
    def row(self) -> DiffRow:
        return self.page(self.cursor.file).rows[self.cursor.row] if self.files else DiffRow("gap")

    @property
    def hunk(self) -> Hunk | None:
        return self.page(self.cursor.file).diff.hunks[self.row.hunk] if self.row.hunk >= 0 else None

    def page(self, file: int) -> Page:
        return self._pages.get(self.files[file].path) or Page(FileDiff(self.files[file], note="…"))

    def is_fresh(self, file: int) -> bool:
        return self.files[file].path in self._fresh

    def index(self, path: str) -> int | None:
        return next((at for at, file in enumerate(self.files) if file.path == path), None)

    async def set_files(self, files: Sequence[ChangedFile], path: str | None = None) -> None:
        """Replace the files in one step. The cursor goes to the first hunk of `path`, or else stays where it was."""
        paths = [file.path for file in files]
        shown = self._file_to_show(paths, path)
        diff = await self._fetch(files[shown]) if files else None
        # The cursor is read only now, since the user may have moved it while the file was fetched.
        kept_cursor = self._same_spot_in(paths, self.cursor) if path is None else None
        kept_top = self._same_spot_in(paths, self.top) if path is None else None
        self.cursor = kept_cursor or Spot(shown)
        if kept_top is None:
            self.top = Spot(0 if shown == _first_named(paths) else shown)
        elif self.top != Spot():  # a view that is at the very start stays there
            self.top = kept_top
        self.files = list(files)
        self._edition += 1
        self._fresh.clear()
        if path is not None:
            self._pages.clear()
        if diff:
            self._keep(shown, diff)
            if kept_cursor is None:
                self.cursor = self._landing(shown, 0)

    def _same_spot_in(self, new_paths: list[str], spot: Spot) -> Spot | None:
        """Return where a spot lies in a new list of files, or None if its file is not among them."""
        if self.files and self.files[spot.file].path in new_paths:
            return Spot(new_paths.index(self.files[spot.file].path), spot.row)
        return None

    def _file_to_show(self, paths: list[str], asked_for: str | None) -> int:
        """Choose the file that was asked for, or else the first. Unasked, choose the cursor's, or else the nearest."""
        first = _first_named(paths)
        if asked_for is not None:
            return paths.index(asked_for) if asked_for and asked_for in paths else first
        if self.files and self.file.path in paths:
            return paths.index(self.file.path)
        return max(first, min(self.cursor.file, len(paths) - 1))

    async def load(self, file: int) -> None:
        wanted, edition = self.files[file], self._edition
        if wanted.path not in self._fresh:
            diff = await self._fetch(wanted)
            if edition == self._edition and wanted.path not in self._fresh:
                self._keep(file, diff)

    def place_comments(self) -> None:
        """After one has come or gone."""
        for at, file in enumerate(self.files):
            if page := self._pages.get(file.path):
                is_shown = any(row.kind == "comment" for row in page.rows)
                if is_shown or any(comment.path == file.path for comment in self._comments):
                    self._replace(at, page.diff)

    def walk(self, start: Spot, step: int) -> Iterator[Spot]:
        """Yield `start` and the spots that follow it in the direction of `step`, as the rows are drawn now."""
        for file in _indexes(len(self.files), step, start.file):
            size = len(self.page(file).rows)
            first = min(start.row, size - 1) if file == start.file else None
            yield from (Spot(file, row) for row in _indexes(size, step, first))

    async def seek(
        self,
        wanted: Callable[[Page, int], bool],
        step: int,
        *,
        times: int = 1,
        among: Collection[str] | None = None,
        wraps: bool = False,
    ) -> bool:
        """Move the cursor to the next wanted row, `times` times over, and return whether it moved at all.

        Files are fetched on the way. With `among`, only the files with those paths are searched.
        """
        found = 0
        for files_passed, file in enumerate(self._files_from_cursor(step, wraps)):
            if among is not None and self.files[file].path not in among:
                continue
            await self.load(file)
            page = self.page(file)
            first = self.cursor.row + step if files_passed == 0 else None
            for row in _indexes(len(page.rows), step, first):
                if wanted(page, row):
                    self.cursor = Spot(file, row)
                    found += 1
                    if found == times:
                        return True
        return found > 0

    def _files_from_cursor(self, step: int, wraps: bool) -> Sequence[int]:
        """Return the cursor's file and those beyond it. With `wraps`, go round until the cursor's comes again."""
        total = len(self.files)
        if wraps and total:
            return [(self.cursor.file + passed * step) % total for passed in range(total + 1)]
        return _indexes(total, step, self.cursor.file)

    async def go_to(self, file: int, hunk: str = "") -> None:
        await self.load(file)
        ids = [shown.id for shown in self.page(file).diff.hunks]
        self.cursor = self._landing(file, ids.index(hunk) if hunk in ids else 0)

    def _landing(self, file: int, hunk: int) -> Spot:
        rows = self.page(file).rows
        stops = [at for at, row in enumerate(rows) if row.lands] or [1]
        return Spot(file, stops[min(hunk, len(stops) - 1)])

    def _keep(self, file: int, diff: FileDiff) -> None:
        path = self.files[file].path
        if len(self._pages) > _KEPT_PAGES:
            near = {
                other.path
                for at in (self.cursor.file, self.top.file)
                for other in self.files[max(0, at - 30) : at + 30]
            }
            self._pages = {name: page for name, page in self._pages.items() if name in near}
            self._fresh &= near
        self._fresh.add(path)
        if path not in self._pages or self._pages[path].diff != diff:
            self._replace(file, diff)

    def _replace(self, file: int, diff: FileDiff) -> None:
        """The cursor keeps to its line; where its hunk has gone, it takes the one that follows."""
        path, old = self.files[file].path, self.page(file)
        self._pages[path] = new = Page(diff, [comment for comment in self._comments if comment.path == path])
        if self.top.file == file:
            self.top = Spot(file, min(self.top.row, len(new.rows) - 1))
        if self.cursor.file == file:
            was = old.rows[min(self.cursor.row, len(old.rows) - 1)]
            same = [
                at
                for at, row in enumerate(new.rows)
                if (row.sign, row.old, row.text) == (was.sign, was.old, was.text) and row.holds_cursor
                if (row.hunk < 0) == (was.hunk < 0) and _is_same_hunk(old, was, new, row)
            ]
            at = min(same, key=lambda at: (new.rows[at].kind != was.kind, abs(at - self.cursor.row)), default=None)
            self.cursor = self._landing(file, max(0, was.hunk)) if at is None else Spot(file, at)


def _indexes(size: int, step: int, first: int | None = None) -> range:
    """Return the indexes of a list in the direction of `step`, from `first` or else from the list's edge."""
    if not size:
        return range(0)
    if step > 0:
        return range(first or 0, size, step)
    return range(size - 1 if first is None else first, -1, step)


def _first_named(paths: list[str]) -> int:
    return next((at for at, path in enumerate(paths) if path), 0)


def _is_same_hunk(old: Page, was: DiffRow, new: Page, row: DiffRow) -> bool:
    """Or a part of it, after a split."""
    if row.hunk < 0 or row.sign in ("+", "-"):
        return True
    return old.diff.hunks[was.hunk].old_start == new.diff.hunks[row.hunk].old_start
