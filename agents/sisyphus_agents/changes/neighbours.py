"""The other sessions in a folder, whose logs say which changes are theirs."""

from contextlib import suppress
from pathlib import Path

from sisyphus_agents.changes.interval import Interval
from sisyphus_agents.changes.logs import HistoryReader, links
from sisyphus_agents.changes.patches import by_path
from sisyphus_agents.changes.write_log import CLOCK_SLACK_NANOSECONDS, WriteLog
from sisyphus_agents.protocol.errors import UsageError
from sisyphus_agents.protocol.files import FileEdit, Pair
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
            _take_out_edits(rest, [edit for edit in recent if not edit.is_by_timing])
            _take_out_unfinished(rest, history, interval)
        return {path: pair for path, pair in rest.items() if pair[0] != pair[1]}, contested

    def _active(self, since: float) -> list[FileHistory]:
        histories = []
        for link in links(self._state):
            with suppress(OSError, UsageError):  # it was just removed, or a newer release wrote it
                is_recent = link.stat().st_mtime >= since - CLOCK_SLACK_NANOSECONDS / 10**9
                if (is_recent or link.with_suffix(".open").exists()) and link.name != self._own_log.name:
                    histories.append(self._readers.setdefault(link, HistoryReader(link)).read())
        return histories


def _take_out_edits(pairs: dict[str, Pair], theirs: list[FileEdit]) -> None:
    """What is left of a change came before their edits if those still stand, and else after them."""
    for path, edits in by_path(theirs).items():
        if path in pairs:
            before, after = pairs[path]
            pairs[path] = (before, edits[0].before) if after == edits[-1].after else (edits[-1].after, after)


def _take_out_unfinished(pairs: dict[str, Pair], history: FileHistory, interval: Interval) -> None:
    """Take out what another session's file tools and command are writing right now."""
    for path in pairs.keys() & history.writes.keys():
        pairs[path] = pairs[path][0], history.writes[path].before
    for folder in history.command.write_logs if history.command else ():
        for path in WriteLog(Path(folder)).written_since(interval.root, interval.old.time):
            pairs.pop(path, None)
