"""The other sessions in a folder, whose logs say which changes are theirs."""

from contextlib import suppress
from pathlib import Path

from sisyphus_agents.changes.interval import Interval
from sisyphus_agents.changes.logs import HistoryReader, links
from sisyphus_agents.changes.patches import by_path
from sisyphus_agents.changes.write_log import CLOCK_SLACK_NANOSECONDS, WriteLog
from sisyphus_agents.protocol.errors import UsageError
from sisyphus_agents.protocol.files import Pair
from sisyphus_agents.store.file_history import FileHistory


class Neighbours:
    def __init__(self, state: Path, own_log: Path) -> None:
        self._state = state
        self._own_log = own_log
        self._readers: dict[Path, HistoryReader] = {}

    def subtract(self, pairs: dict[str, Pair], interval: Interval) -> tuple[dict[str, Pair], set[str]]:
        """Return what is left of some changes without those known to be theirs, and the files that may be either's."""
        since = interval.old.time / 10**9
        rest = dict(pairs)
        contested: set[str] = set()
        for history in self._active(since) if pairs else ():
            recent = [logged.edit for logged in history.edits if logged.at >= since]
            # They may have guessed wrongly, and a change that nobody owns would be checked by nobody.
            contested.update(edit.path for edit in recent if edit.is_by_timing)
            for path, edits in by_path(edit for edit in recent if not edit.is_by_timing).items():
                if path in rest:
                    before, after = rest[path]
                    rest[path] = (before, edits[0].before) if after == edits[-1].after else (edits[-1].after, after)
            for path in rest.keys() & history.writes.keys():
                rest[path] = rest[path][0], history.writes[path].before
            for folder in history.command.write_logs if history.command else ():
                for path in WriteLog(Path(folder)).written_since(interval.root, interval.old.time):
                    rest.pop(path, None)
        return {path: pair for path, pair in rest.items() if pair[0] != pair[1]}, contested

    def _active(self, since: float) -> list[FileHistory]:
        histories = []
        for link in links(self._state):
            with suppress(OSError, UsageError):  # it was just removed, or a newer release wrote it
                is_recent = link.stat().st_mtime >= since - CLOCK_SLACK_NANOSECONDS / 10**9
                if (is_recent or link.with_suffix(".open").exists()) and link.name != self._own_log.name:
                    histories.append(self._readers.setdefault(link, HistoryReader(link)).read())
        return histories
