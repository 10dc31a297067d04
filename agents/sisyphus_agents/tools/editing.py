"""The one way in which a tool changes a file: read first, unchanged since, shown as a diff, and recorded."""

import asyncio
import os
import re
import threading
from collections.abc import Callable
from pathlib import Path

from sisyphus_agents.protocol.data import Data
from sisyphus_agents.protocol.errors import Refusal
from sisyphus_agents.protocol.limits import FILE_BYTES
from sisyphus_agents.protocol.text import count, encodable
from sisyphus_agents.tools.base import CallContext, Result
from sisyphus_agents.tools.effects import Edits
from sisyphus_agents.tools.files import named, open_text
from sisyphus_agents.workspace.files.diffs import unified
from sisyphus_agents.workspace.files.nearest import explain_miss
from sisyphus_agents.workspace.files.notebook import text_file
from sisyphus_agents.workspace.files.textfile import TextFile, digest, plain, save

_WRITING = threading.Lock()  # no other agent's write comes between a check and its write
_LISTED = 10

# Gives the new bytes, and a few words on what was done.
Rewrite = Callable[[TextFile], tuple[bytes, str]]


class PendingEdit(Data, frozen=True):
    path: str
    rewrite: Rewrite
    creates: bool = False  # the file need not exist

    def effects(self, call: CallContext) -> list[Edits]:
        path = named(call, self.path)
        return [Edits(path, self._prepare(call, path.resolve())[2].diff)]

    async def apply(self, call: CallContext) -> Result:
        path = named(call, self.path).resolve()
        async with call.workspace.ledger.editing(path, call.agent):
            writing = asyncio.ensure_future(asyncio.to_thread(self._write, call, path))
            try:
                return await asyncio.shield(writing)
            except asyncio.CancelledError:
                # A thread cannot be stopped, and the ledger must see what it does.
                await asyncio.gather(writing, return_exceptions=True)
                raise

    def _write(self, call: CallContext, path: Path) -> Result:
        old, new, result = self._prepare(call, path)
        try:
            with _WRITING:
                if old != (path.read_bytes() if path.exists() else None):
                    raise _stale(call.show(path))
                if new != old:
                    save(path, new)
        except OSError as error:
            raise Refusal(f"{call.show(path)} cannot be written: {error.strerror}. Tell the user.") from None
        call.seen[path] = digest(new)
        return result

    def _prepare(self, call: CallContext, path: Path) -> tuple[bytes | None, bytes, Result]:
        """Work out an edit without writing it. Return the file's bytes before and after, and the call's result."""
        name = call.show(path)
        if self.creates and not os.path.lexists(path):
            self._check_place(call, path)
            file = None
        else:
            file = _known(call, path)
        new, done = self.rewrite(file or text_file(path.name, b""))
        if len(new) > FILE_BYTES:
            raise Refusal(f"Not changed: {name} would pass the limit of {FILE_BYTES:,} bytes. Split it up.")
        try:
            diff = unified(encodable(name), file.text if file else None, text_file(path.name, new).text)
        except ValueError:
            raise Refusal(f"Not changed: that would make {name} a binary file. Use a command for those.") from None
        if not file:
            return None, new, Result(encodable(f"Created {name}: {done}."), diff=diff)
        if new == file.data:
            return file.data, new, Result(encodable(f"{name} already holds this text."))
        text = f"Changed {name}: {done}."
        if path.stat().st_nlink > 1:
            text += " It was a hard link; its other names keep the old text."
        return file.data, new, Result(encodable(text), diff=diff)

    def _check_place(self, call: CallContext, path: Path) -> None:
        if self.path.endswith("/"):
            raise Refusal(f"{self.path} names a folder. Name a file; its folders are made as needed.")
        if not (above := next(one for one in path.parents if os.path.lexists(one))).is_dir():
            raise Refusal(f"{call.show(above)} is a file, so nothing can be made inside it. Choose another path.")


def _known(call: CallContext, path: Path) -> TextFile:
    file, name = open_text(call, path), call.show(path)
    if path not in call.seen:
        raise Refusal(f"Not changed: {name} exists, and you have not read it. Read it first.")
    if call.seen[path] != digest(file.data):
        raise _stale(name)
    if not (path.stat().st_mode & 0o222 and os.access(path, os.W_OK)):
        raise Refusal(f"Not changed: {name} is read-only. Ask the user whether it may be made writable.")
    return file


def _stale(name: str) -> Refusal:
    return Refusal(f"Not changed: {name} has changed since you read it. Read it again, and keep what is new in it.")


def overwriting(path: str, content: str) -> PendingEdit:
    def rewrite(file: TextFile) -> tuple[bytes, str]:
        return file.spliced([(0, len(file.text))], content), count(_line_count(content), "line")

    return PendingEdit(path, rewrite, creates=True)


def replacing(path: str, old: str, new: str, *, everywhere: bool = False, or_else: str = "") -> PendingEdit:
    """`or_else` ends the advice on text that occurs more than once."""

    def rewrite(file: TextFile) -> tuple[bytes, str]:
        text = file.text
        wanted = plain(old if old in text else old.removeprefix("\ufeff"))
        if not wanted:
            raise Refusal("Not changed: the text to replace is empty. Quote some text next to the place.")
        if wanted == plain(new):
            raise Refusal("Not changed: the old and new text are the same. Send the text as it should become.")
        if (first := text.find(wanted)) < 0:
            raise Refusal(f"Not changed: the old text is not in {path}. {explain_miss(text, wanted)}")
        if not everywhere and text.find(wanted, first + 1) >= 0:
            raise Refusal(
                f"Not changed: the old text occurs {max(2, text.count(wanted)):,} times, at {_places(text, wanted)}. "
                f"Quote more of the text around the one that you mean{or_else}."
            )
        if len(text) + text.count(wanted) * (len(new) - len(wanted)) > FILE_BYTES:
            raise Refusal(f"Not changed: {path} would pass the limit of {FILE_BYTES:,} bytes. Replace less.")
        spans = [found.span() for found in re.finditer(re.escape(wanted), text)]
        line = text.count("\n", 0, first) + 1
        return file.spliced(spans, new), f"{count(len(spans), 'replacement')}, from line {line}"

    return PendingEdit(path, rewrite)


def inserting(path: str, after: int, new: str) -> PendingEdit:
    def rewrite(file: TextFile) -> tuple[bytes, str]:
        if after > (total := _line_count(file.text)):
            raise Refusal(f"Not changed: {path} has {count(total, 'line')}. Give a line from 0 to {total}.")
        at = sum(len(line) + 1 for line in file.text.split("\n", after)[:after])
        lines = new if new.endswith("\n") else new + "\n"
        if at > len(file.text):  # the last line has no ending
            at, lines = len(file.text), "\n" + new
        return file.spliced([(at, at)], lines), f"{count(_line_count(new), 'line')} added after line {after}"

    return PendingEdit(path, rewrite)


def _line_count(text: str) -> int:
    return text.count("\n") + (bool(text) and not text.endswith("\n"))


def _places(text: str, wanted: str) -> str:
    lines: list[int] = []
    at = text.find(wanted)
    while at >= 0 and len(lines) <= _LISTED:
        lines.append(text.count("\n", 0, at) + 1)
        at = text.find(wanted, at + 1)
    listed = ", ".join(map(str, dict.fromkeys(lines[:_LISTED])))
    return f"line{'s' if ',' in listed else ''} {listed}{' and later' if len(lines) > _LISTED else ''}"
