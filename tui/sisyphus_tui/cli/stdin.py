"""Reads the text that is piped to `sisyphus exec`."""

import os
import select
import stat
import sys

from sisyphus_agents.protocol.errors import UsageError
from sisyphus_agents.protocol.limits import PROMPT_BYTES
from sisyphus_agents.protocol.text import not_utf8

SILENT_SECONDS = 1.9  # a caller may hand over a pipe that it never writes to or closes


def full_prompt(prompt: str) -> str:
    """Standard input for `-`, else the prompt with whatever is piped to it."""
    if prompt == "-":
        return _read()
    mode = os.fstat(sys.stdin.fileno()).st_mode
    if not (stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode) or stat.S_ISREG(mode)):
        return prompt
    if not _has_input():
        _warn("Standard input stayed silent, so it is not used. Save a slow command's output, and pass it as < FILE.")
        return prompt
    piped = _read()
    return f"{prompt}\n\n<stdin>\n{piped.rstrip()}\n</stdin>" if piped.strip() else prompt


def _has_input() -> bool:
    return bool(select.select([sys.stdin], [], [], SILENT_SECONDS)[0])


def _read() -> str:
    content, announced = bytearray(), sys.stdin.isatty()
    while True:
        if not (announced or _has_input()):
            print("Waiting for the end of standard input.", file=sys.stderr)
            announced = True
        select.select([sys.stdin], [], [])  # the caller may have made the pipe non-blocking
        if not (chunk := os.read(sys.stdin.fileno(), 65_536)):
            return _decoded(content)
        content += chunk
        if len(content) > PROMPT_BYTES:
            raise UsageError(
                f"The prompt is over the limit of {PROMPT_BYTES:,} bytes. Put it in a file, and name that."
            )


def _decoded(content: bytearray) -> str:
    if b"\0" in content:
        raise UsageError("Standard input is not UTF-8 text. Convert it, or put it in a file and name that.")
    try:
        return content.decode().removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        note = not_utf8("Standard input", content.count(b"\n", 0, error.start) + 1)
        _warn(note)
        return f"{content.decode('utf-8-sig', errors='replace')}\n[{note}]"


def _warn(text: str) -> None:
    print(f"warning: {text}", file=sys.stderr)
