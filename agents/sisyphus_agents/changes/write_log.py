"""Reads what a supervisor has recorded of one process's writes. `write_witness.py` describes the files."""

import marshal
import os
import shutil
import stat
import tempfile
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from sisyphus_agents.changes.databases import COMPANIONS
from sisyphus_agents.changes.objects import Objects, mode_of_bits
from sisyphus_agents.protocol.data import Data
from sisyphus_agents.protocol.files import Version
from sisyphus_agents.workspace.processes import write_witness as witness
from sisyphus_agents.workspace.processes.write_witness import Copy, Record, Stamp

CLOCK_SLACK_NANOSECONDS = 50_000_000  # by which a file's time can lag the clock


class Moment(Data, frozen=True):
    """A file as it stood when a process began or ceased to write it."""

    at: int
    stamp: Stamp | None  # None where there was no file
    copy: Copy | None = None

    @property
    def is_known(self) -> bool:
        """Say whether the log alone tells what the file held."""
        return self.stamp is None or self.copy is not None


@dataclass(slots=True)
class Span:
    """A stretch of time in which the process wrote one file, and nobody else came between."""

    began: Moment | None  # None where it went on from its own earlier version
    ended: Moment | None = None  # None while it may still be writing
    is_shared: bool = False  # another program had the file open for writing too

    def lasts_until(self, time: int) -> bool:
        return self.ended is None or self.ended.at >= time


@dataclass
class Writes:
    """What one process did in one folder since that was last asked. Paths are from that folder."""

    log: "WriteLog"
    spans: dict[str, list[Span]] = field(default_factory=dict)
    unheld: dict[str, Stamp | None] = field(default_factory=dict)  # as they stood, since no copy was made
    moved: dict[str, int] = field(default_factory=dict)  # the folders that it moved from or to, and when
    found_folders: set[str] = field(default_factory=set)  # that it removed, moved or altered, and had not made


class WriteLog:
    def __init__(self, folder: Path, watched: Sequence[Path] = ()) -> None:
        self.folder = folder
        self._watched = watched
        self.last_versions: dict[str, Version | None] = {}  # of files that no snapshot holds, by their full paths
        self._offset = len(witness.HEADER)
        self._untaken = Writes(self)  # by full paths

    @classmethod
    def create(cls, parent: Path, folders: Sequence[Path], since: int, lacking: Mapping[str, str]) -> "WriteLog":
        """`lacking` has the treatment of each path that the snapshots taken at `since` lack. Raises OSError."""
        folder = Path(tempfile.mkdtemp(prefix="writes-", dir=parent))
        plan = [*map(str, folders)], since - CLOCK_SLACK_NANOSECONDS, dict(lacking), COMPANIONS
        (folder / "plan").write_bytes(marshal.dumps(plan))
        (folder / "records").write_bytes(witness.HEADER)
        (folder / "contents").touch()
        return cls(folder, folders)

    @property
    def sees_all(self) -> bool:
        status = witness.status_of(f"{self.folder}/records")
        return status is not None and status.st_size > 0

    @property
    def is_finished(self) -> bool:
        return not os.path.exists(self.folder / "plan")

    def watches(self, path: Path) -> bool:
        return any(map(path.is_relative_to, self._watched))

    def written_since(self, root: Path, time: int) -> list[str]:
        """Return the files under a folder that the process may have written since a time in nanoseconds."""
        return list(self.take(root, time, time).spans)

    def take(
        self, root: Path, since: int, until: int, inner: tuple[str, ...] = (), outer: Collection[str] = ()
    ) -> Writes:
        """Return what happened under a folder between the times of two snapshots.

        That leaves out the `inner` folders, and takes in the `outer` files, which keep their full paths.
        Call it after the second snapshot, since a record comes before its change. What that snapshot may have caught
        halfway is given again the next time.
        """
        self._read_on()
        prefix = f"{root}/"
        taken = Writes(self)
        untaken = self._untaken

        def wanted(paths: Iterable[str]) -> list[str]:
            return [path for path in paths if path in outer or (path.startswith(prefix) and not path.startswith(inner))]

        for path in wanted(untaken.spans):
            if spans := self._take_spans(path, since, until):
                taken.spans[path.removeprefix(prefix)] = spans
        for path in wanted(untaken.unheld):
            taken.unheld[path.removeprefix(prefix)] = untaken.unheld.pop(path)
        for path in wanted(untaken.moved):
            if untaken.moved[path] >= since - CLOCK_SLACK_NANOSECONDS:
                taken.moved[path.removeprefix(prefix)] = untaken.moved[path]
            else:
                del untaken.moved[path]
        for path in wanted(untaken.found_folders):
            untaken.found_folders.remove(path)
            taken.found_folders.add(path.removeprefix(prefix))
        return taken

    def _take_spans(self, path: str, since: int, until: int) -> list[Span]:
        """Take a file's spans that reach past `since`. One that also reaches past `until` goes on in the next take."""
        spans = [span for span in self._untaken.spans.pop(path) if span.lasts_until(since)]
        if spans and spans[-1].lasts_until(until):
            self._untaken.spans[path] = [Span(None, spans[-1].ended, spans[-1].is_shared)]
        return spans

    def give_back(self, root: Path, path: str, spans: list[Span]) -> None:
        """Have `take` give a file's spans again, because it is too early to judge them."""
        self._untaken.spans[f"{root}/{path}"] = spans

    def version(self, moment: Moment, objects: Objects) -> Version | None:
        """Store what a file held at a known moment. Raises OSError."""
        if not moment.copy:
            return None
        start, size, mode = moment.copy
        with (self.folder / "contents").open("rb") as contents:
            contents.seek(start)
            content = contents.read(size)
        if len(content) < size or not (stat.S_ISREG(mode) or stat.S_ISLNK(mode)):
            raise OSError("its copy is damaged")
        return Version(objects.put(content, durable=False), mode_of_bits(mode))

    def delete(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)

    def _read_on(self) -> None:
        try:
            with (self.folder / "records").open("rb") as records:
                records.seek(self._offset)
                data = records.read()
        except FileNotFoundError:
            return
        start = 0
        while start + 4 < (end := start + 4 + int.from_bytes(data[start : start + 4], "little")) <= len(data):
            for record in marshal.loads(data[start + 4 : end]):
                self._apply(record)
            start = end
        self._offset += start

    def _apply(self, record: Record) -> None:
        kind, path, at, stamp, copy = record
        spans = self._untaken.spans
        match kind:
            case witness.BEGAN:
                spans.setdefault(path, []).append(Span(Moment(at, stamp, copy)))
            case witness.RESUMED:
                spans.setdefault(path, [Span(None)])[-1].ended = None
            case witness.ENDED:
                spans.setdefault(path, [Span(None)])[-1].ended = Moment(at, stamp, copy)
            case witness.SHARED:
                spans.setdefault(path, [Span(None)])[-1].is_shared = True
            case witness.UNHELD:
                self._untaken.unheld.setdefault(path, stamp)
            case witness.MOVED:
                self._untaken.moved[path] = at
            case witness.FOLDER if path not in spans:
                self._untaken.found_folders.add(path)
