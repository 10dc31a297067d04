"""Notices an agent that goes round in circles."""

import re
from collections import deque
from collections.abc import Container

from sisyphus_agents.protocol.messages import ToolCall
from sisyphus_agents.tools.base import Result

WARN_AT, STOP_AT = 3, 7
_LONGEST_CYCLE = 4
_NAME = re.compile(r"(?<![\w-])[\w-]+-\d+")


class Repeats:
    def __init__(self, lanes: Container[str]) -> None:
        self._lanes = lanes
        self._steps: deque[int] = deque(maxlen=_LONGEST_CYCLE * STOP_AT)

    def after(self, calls: list[ToolCall], results: list[Result]) -> int:
        """How many times running the latest step, or short cycle of steps, has had the same results."""
        # The same report from yet another lane is the same result.
        texts = (_NAME.sub(lambda name: "" if name[0] in self._lanes else name[0], one.text) for one in results)
        self._steps.append(hash((*((call.name, call.arguments) for call in calls), *texts)))
        steps = list(reversed(self._steps))
        most = 1
        for length in range(1, _LONGEST_CYCLE + 1):
            times = 1
            while steps[times * length : (times + 1) * length] == steps[:length]:
                times += 1
            most = max(most, times)
        return most
