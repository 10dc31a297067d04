"""The `read` tool."""

import asyncio
import os
from collections.abc import Callable
from pathlib import Path

from pydantic import Field

from sisyphus_agents.protocol.errors import Refusal
from sisyphus_agents.protocol.text import count, encodable, not_utf8
from sisyphus_agents.tools.base import Arguments, CallContext, Result, Tool
from sisyphus_agents.tools.effects import Reads
from sisyphus_agents.tools.files import fitting, named, open_text
from sisyphus_agents.workspace.files.notebook import HOW_TO_EDIT, Notebook
from sisyphus_agents.workspace.files.textfile import digest

LINES = 2000
LINE_WIDTH = 2000
FOLDER_ENTRIES = 300


class ReadArguments(Arguments):
    path: str
    offset: int = Field(default=0, description="First line, from 1")
    limit: int = Field(default=0, description="How many lines; leave out to read on to the end")


class Read(Tool[ReadArguments]):
    name = "read"
    description = f"Read a text file, up to {LINES} lines, each after its number and a tab. Or list a folder."
    arguments = ReadArguments
    parallel = harmless = True

    def effects(self, args: ReadArguments, call: CallContext) -> list[Reads]:
        return [Reads(named(call, args.path))]

    async def run(self, args: ReadArguments, call: CallContext) -> Result:
        return await asyncio.to_thread(view, call, args.path, args.offset, args.limit, "offset={}".format)

    def summary(self, args: ReadArguments) -> str:
        return f"{args.path}:{args.offset}" if args.offset > 1 else args.path


def view(call: CallContext, name: str, first: int, limit: int, resume: Callable[[int], str]) -> Result:
    """Return a folder's listing, or up to `limit` numbered lines of a file, with notes on what is left out.

    A negative `first` counts from the end. `resume` gives the argument with which to read on from a line.
    """
    path = named(call, name).resolve()
    if os.path.isdir(path):
        return _listing(call, path)
    file = open_text(call, path)
    lines = file.text.removesuffix("\n").split("\n") if file.text else []
    if first < 0:
        first += len(lines) + 1
    first = max(1, first)
    if first > max(1, len(lines)):
        raise Refusal(f"{call.show(path)} has only {count(len(lines), 'line')}. Start at an earlier one.")
    asked = lines[first - 1 : first - 1 + (limit if limit > 0 else LINES)]
    width = LINE_WIDTH * 6 if len(asked) == 1 else LINE_WIDTH
    shown = fitting(f"{number}\t{_cut(line, width)}" for number, line in enumerate(asked, first))
    last = first + len(shown) - 1
    if any(len(line) > width for line in asked[: len(shown)]):
        shown.append("[Long lines are cut. Read one alone for more of it, or grep for the part that you need.]")
    if last < len(lines):
        shown.append(f"[Lines {first}-{last} of {len(lines)}. For more, use {resume(last + 1)}.]")
    if file.undecoded_line:
        note = not_utf8(encodable(call.show(path)), file.undecoded_line)
        shown.append(f"[{note} `iconv -f ENCODING` shows the text, if you know the encoding.]")
    if isinstance(file, Notebook):
        shown.append(HOW_TO_EDIT)
    call.seen[path] = digest(file.data)
    return Result("\n".join(shown) or "(The file is empty.)")


def _cut(line: str, width: int) -> str:
    return line if len(line) <= width else f"{line[:width]}[…{len(line) - width:,} more characters]"


def _listing(call: CallContext, folder: Path) -> Result:
    try:
        with os.scandir(folder) as entries:
            names = sorted(entry.name + "/" * entry.is_dir(follow_symlinks=False) for entry in entries)
    except OSError as error:
        raise Refusal(f"{call.show(folder)} cannot be listed: {error.strerror}. Go on without it.") from None
    shown = fitting(names[:FOLDER_ENTRIES])
    if len(shown) < len(names):
        shown.append(f"[{len(names) - len(shown):,} more. Narrow it down with glob.]")
    return Result("\n".join([f"{call.show(folder)} is {'a folder:' if names else 'an empty folder.'}", *shown]))
