"""The stretches of time in which something other than a file tool may write."""

import time
from collections.abc import Iterable
from dataclasses import dataclass, field

from sisyphus_agents.changes.write_log import WriteLog
from sisyphus_agents.protocol.files import How

_RANK = {"background": 0, "check": 1, "command": 2}


@dataclass(eq=False)
class Window:
    """Open while a command, a check or a job runs."""

    how: How
    by: str
    expects_logs: bool = False  # its processes should all record their writes
    opened: float = field(default_factory=time.time)
    logs: list[WriteLog] = field(default_factory=list)
    has_unseen_process: bool = False
    is_closing: bool = False
    known_folders: set[str] | None = None  # for an unseen command, the folders that were there when it opened

    @property
    def is_seen(self) -> bool:
        """Say whether all of its writes are on record. If not, its changes can only be judged by timing."""
        has_logs = bool(self.logs) or self.expects_logs
        return has_logs and not self.has_unseen_process and all(log.sees_all for log in self.logs)


def likeliest_first(windows: Iterable[Window]) -> list[Window]:
    """Order windows by how likely each is to be a change's author. Of equals, one that ends or began later leads."""
    return sorted(windows, key=lambda window: (_RANK[window.how], window.is_closing, window.opened), reverse=True)
