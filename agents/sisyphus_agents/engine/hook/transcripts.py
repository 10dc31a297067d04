"""Reads from another agent's transcript when it last could have written a file.

Neither agent promises the format. Both write a line of JSON, with a time, for each call of a tool and for its result.
"""

import math
import re
from datetime import datetime

_TIME = re.compile(rb'"timestamp": ?"([^"]+)"')
_TOOL_CALL = re.compile(rb'"type": ?"(?:tool_use|\w+_call)"')
_TOOL_RESULT = re.compile(rb'"type": ?"(?:tool_result|\w+_call_output)"')


def end_of_last_tool(transcript: str | None) -> float | None:
    """Return a Unix time, minus infinity if no tool has run, or None if it is not known."""
    ended = None
    has_times = False
    is_running = False
    try:
        with open(transcript or "", "rb") as lines:
            for line in lines:
                if not (time := _TIME.search(line)):
                    continue
                has_times = True
                if _TOOL_RESULT.search(line):
                    ended = datetime.fromisoformat(time[1].decode()).timestamp()
                    is_running = False
                elif _TOOL_CALL.search(line):
                    is_running = True
    except (OSError, ValueError):
        return None
    if is_running or not has_times:
        return None
    return -math.inf if ended is None else ended
