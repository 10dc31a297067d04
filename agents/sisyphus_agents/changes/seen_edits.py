"""Turns the recorded writes of a process into its edits, leaving out what others did to the same files."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property

from sisyphus_agents.changes.databases import Databases
from sisyphus_agents.changes.ignored import treatment_of
from sisyphus_agents.changes.interval import Interval
from sisyphus_agents.changes.spelling import Spelling
from sisyphus_agents.changes.windows import Window
from sisyphus_agents.changes.write_log import Moment, Span, Writes
from sisyphus_agents.config.paths import folders_of
from sisyphus_agents.project.generated import is_disposable
from sisyphus_agents.protocol.files import Certainty, FileEdit, Pair, Version
from sisyphus_agents.workspace.processes.write_witness import HOLD, Stamp, is_as_left, stamp_of, status_of


class SeenEdits:
    def __init__(self, interval: Interval, window: Window, writes: Writes) -> None:
        self.window = window
        self.writes = writes
        self.shared_with_user: set[str] = set()  # files that someone else changed as well
        self._interval = interval
        self._objects = interval.snapshots.objects
        self._spans = _as_spelt_on_disk(writes.spans, interval)

    def wrote(self, path: str) -> bool:
        return path in self._spans or self.moved_at(path) is not None

    def moved_at(self, path: str) -> int | None:
        """Return when the process moved this folder, or one above this file, if it did."""
        moved = self.writes.moved
        return next((moved[name] for name in (path, *folders_of(path)) if name in moved), None) if moved else None

    def edits_of(self, path: str, pair: Pair) -> list[FileEdit]:
        """Return the process's part in a change that the snapshots show."""
        return self._edits(path, pair, ignored=self._interval.is_ignored(path, pair))

    def steps_of(self, path: str, pair: Pair) -> list[Pair]:
        """Return a file before and after each stretch in which the process wrote it, or none if that is not known."""
        return self._steps(path, self._spans.get(path, []), pair)

    def whole_edit(self, path: str, pair: Pair, certainty: Certainty) -> FileEdit:
        return self._edit(path, pair, certainty, ignored=self._interval.is_ignored(path, pair))

    def edits_beyond_snapshots(self) -> list[FileEdit]:
        """Return the edits that the snapshots do not show, such as those of ignored files. New files are left out."""
        edits: list[FileEdit] = []
        made: list[str] = []
        is_last_look = self.window.is_closing or self._interval.ends_turn
        for path, spans in self._spans_beyond_snapshots():
            if not (spans[-1].ended or is_last_look):  # a server's database is not copied at each look
                self.writes.log.give_back(self._interval.root, path, spans)
            elif spans[0].began and spans[0].began.stamp is None:
                made.append(path)
            elif not _is_tools_own(path):
                edits += self._edits_of_held(path, spans)
        return edits + self._new_parts_of_databases(made, edits)

    @cached_property
    def took_unheld_files(self) -> bool:
        """Say whether the process moved or removed anything that no checkpoint holds."""
        root, old = self._interval.root, self._interval.old
        uncopied = (path for path, spans in self._spans.items() if not spans[0].began and old.skips(path))
        taken = [*self.writes.unheld, *uncopied]
        return any(not os.path.lexists(root / path) for path in taken if not any(map(is_disposable, path.split("/"))))

    def made_folders(self) -> Iterator[str]:
        for path, spans in self._spans.items():
            began, ended = spans[0].began, spans[-1].ended
            is_new = began and not (ended and ended.stamp) and path not in self.writes.found_folders
            if is_new and path not in self._files_made and not self._is_skipped(path) and self._is_folder(path):
                yield path

    def removed_folders(self) -> set[str]:
        """Return the empty folders that it removed. The others come back with their files."""
        root, old = self._interval.root, self._interval.old
        gone = {path for path in self.writes.found_folders if not os.path.lexists(root / path)}
        if not gone:
            return gone
        empty = gone - {folder for path in (*self._spans, *gone) for folder in folders_of(path)}
        return {path for path in empty if not old.skips(path) or treatment_of(root, old.skipped_top(path)) == HOLD}

    def _spans_beyond_snapshots(self) -> Iterator[tuple[str, list[Span]]]:
        interval, last_versions = self._interval, self.writes.log.last_versions
        for path, spans in self._spans.items():
            is_unknown = not spans[0].began and f"{interval.root}/{path}" not in last_versions
            if not (path in interval.pairs or is_unknown or interval.is_explained(path)):
                yield path, spans

    def _edits_of_held(self, path: str, spans: list[Span]) -> list[FileEdit]:
        began, full_path = spans[0].began, f"{self._interval.root}/{path}"
        last_versions = self.writes.log.last_versions
        if began and not (began.copy and self._may_differ(path, spans)):
            return []
        with suppress(OSError):  # it has grown past all bounds, or cannot be read
            before = self._version(began) if began else last_versions[full_path]
            last_versions[full_path] = now = self._capture(path)
            return self._edits(path, (before, now), ignored=self._interval.old.skips(path) or self._is_skipped(path))
        self.writes.unheld.setdefault(path, began.stamp if began else None)
        return []

    def _new_parts_of_databases(self, made: Sequence[str], edits: Sequence[FileEdit]) -> list[FileEdit]:
        """A new ignored file stays after an undo, unless it is part of a database that was there before."""
        added = []
        changed = {self._databases.name_of(path) for path in (*(edit.path for edit in edits), *self._changed_files)}
        for path in made:
            name = self._databases.name_of(path)
            is_part = name != path and (name in changed or self._was_there(name))
            if is_part and self._is_skipped(path) and not _is_tools_own(path):
                with suppress(OSError):  # undo then finds a part that does not fit
                    self.writes.log.last_versions[f"{self._interval.root}/{path}"] = now = self._capture(path)
                    added += self._edits(path, (None, now), ignored=True)
        return added

    def _edits(self, path: str, pair: Pair, *, ignored: bool) -> list[FileEdit]:
        spans = self._spans.get(path, [])
        if spans:
            steps = self._steps(path, spans, pair)
            is_mixed = not steps
        else:
            steps = [pair]
            is_mixed = self._changed_since_move(path)
        if is_mixed or steps != [pair]:
            self.shared_with_user.add(path)
        is_shared = pair[1] is not None and any(span.is_shared for span in spans)
        certainty: Certainty = "unsure" if is_mixed or is_shared else "seen"
        return [self._edit(path, step, certainty, ignored=ignored) for step in steps or [pair] if step[0] != step[1]]

    def _steps(self, path: str, spans: Sequence[Span], pair: Pair) -> list[Pair]:
        """Return the file before and after each span. There are none if its part cannot be told from someone else's.

        The snapshots' `pair` stands in for the start of the first span, and for the end of one that nothing followed.
        """
        steps: list[Pair] = []
        for span in spans:
            before, after = pair
            start = self._start_of(path, span)
            if start:
                before = self._version(start)
            elif span is not spans[0]:
                return []
            is_latest = span is spans[-1] and (not span.ended or self._still_stands(path, span.ended))
            if not is_latest:
                if not (span.ended and span.ended.is_known):
                    return []
                after = self._version(span.ended)
            steps.append((before, after))
        return steps

    def _start_of(self, path: str, span: Span) -> Moment | None:
        """Return how a file stood before a span, where the log knows that better than the earlier snapshot."""
        began = span.began
        if not (began and began.is_known):
            return None
        snapshot_is_later = began.at < self._interval.old.time and path in self._interval.pairs
        return None if snapshot_is_later else began

    def _still_stands(self, path: str, ended: Moment) -> bool:
        """Say whether a file is as the process left it. Where there is a copy, any doubt is settled by that."""
        now = self._stamp(path)
        return ended.stamp == now if ended.is_known else is_as_left(ended.stamp, now)

    def _changed_since_move(self, path: str) -> bool:
        """Say whether someone else has written a file that the process only moved along with its folder."""
        status = status_of(os.path.join(self._interval.root, path))
        return status is not None and status.st_mtime_ns > (self.moved_at(path) or 0)

    def _may_differ(self, path: str, spans: Sequence[Span]) -> bool:
        """Say whether a file was changed, and not only opened."""
        began, ended = spans[0].began, spans[-1].ended
        return len(spans) > 1 or not began or began.stamp != (ended.stamp if ended else self._stamp(path))

    def _edit(self, path: str, pair: Pair, certainty: Certainty, *, ignored: bool) -> FileEdit:
        return FileEdit(path, *pair, self.window.by, self.window.how, ignored, certainty)

    def _was_there(self, path: str) -> bool:
        began = self._spans[path][0].began if path in self._spans else None
        return bool(began and began.stamp)

    def _is_folder(self, path: str) -> bool:
        return os.path.isdir(os.path.join(self._interval.root, path))

    @cached_property
    def _files_made(self) -> set[str]:
        return {path for path, (_, after) in self._interval.pairs.items() if after}

    def _is_skipped(self, path: str) -> bool:
        return self._interval.new.skips(path)

    def _version(self, moment: Moment) -> Version | None:
        return self.writes.log.version(moment, self._objects)

    def _capture(self, path: str) -> Version | None:
        return self._objects.capture(self._interval.root / path, durable=False)

    def _stamp(self, path: str) -> Stamp | None:
        return stamp_of(status_of(os.path.join(self._interval.root, path)))

    @cached_property
    def _databases(self) -> Databases:
        return Databases(self._interval.root)

    @property
    def _changed_files(self) -> Iterator[str]:
        return (path for path, (before, _) in self._interval.pairs.items() if before)


def _is_tools_own(path: str) -> bool:
    return any(name == ".git" or is_disposable(name) for name in path.split("/"))


def _as_spelt_on_disk(spans: dict[str, list[Span]], interval: Interval) -> dict[str, list[Span]]:
    """Where letter case is ignored, a process can write a file under another spelling than the snapshot's."""
    spelling = Spelling(interval.root)
    if not (spans and spelling.ignores_case):
        return spans
    respelt: dict[str, list[Span]] = {}
    for path, own in spans.items():
        is_old_name = path in interval.pairs and not interval.pairs[path][1]
        name = path if is_old_name or not os.path.lexists(interval.root / path) else spelling.on_disk(path)
        respelt.setdefault(name, []).extend(own)
    return respelt
