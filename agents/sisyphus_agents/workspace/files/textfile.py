"""A file's bytes as text for a model, and back again with nothing else changed."""

import bisect
import codecs
import hashlib
import os
import re
import stat
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from sisyphus_agents.config.files import write_atomically
from sisyphus_agents.protocol.errors import Refusal
from sisyphus_agents.protocol.text import not_utf8
from sisyphus_agents.workspace.files.diffs import Alignment, lines_of

UNKNOWN = "\ufffd"  # stands for a byte that does not decode
MARKS_NOTE = f"[A {UNKNOWN} here most likely stands for a byte that is not UTF-8. Do not copy it into a file.]"
_UNDECODED = re.compile("[\ud800-\udfff]")
# In Shift JIS, GBK and Big5, a character's second byte can look like an ASCII letter.
_MAYBE_ONE_CHARACTER = re.compile(r"[^\x00-\x7f][^\x00-\x3f]")
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF8: "utf-8",
}


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def plain(text: str) -> str:
    """As a model sees it: CRLF as a newline, and a mark for each byte that does not decode."""
    text = text.replace("\r\n", "\n")
    return text if text.isascii() else _UNDECODED.sub(UNKNOWN, text)


class TextFile:
    """Raises ValueError for binary data."""

    def __init__(self, data: bytes) -> None:
        self.data = data
        self._mark = next((mark for mark in _MARKS if data.startswith(mark)), b"")
        encoding = _MARKS.get(self._mark, "utf-8")
        self._codec = (encoding, "surrogateescape" if encoding == "utf-8" else "surrogatepass")
        self._exact = data[len(self._mark) :].decode(*self._codec)
        if "\0" in self._exact[:8000] or data.startswith(b"%PDF-"):
            raise ValueError("binary data")
        self.text = plain(self._exact)

    @cached_property
    def undecoded_line(self) -> int:
        """The first line with a byte that does not decode; 0 if there is none."""
        found = _UNDECODED.search(self._exact)
        return self._exact.count("\n", 0, found.start()) + 1 if found else 0

    def noted(self, name: str) -> str:
        """The text, followed by the reason for any marks in it."""
        return f"{self.text}\n[{not_utf8(name, self.undecoded_line)}]" if self.undecoded_line else self.text

    def spliced(self, spans: Sequence[tuple[int, int]], new: str) -> bytes:
        """The file's bytes with each span of `text`, given in order, replaced."""
        if self.undecoded_line and not self._mark:
            self._check_unknown_encoding(spans, new)
        parts, done = [], 0
        for start, end in spans:
            start, end = (place + bisect.bisect_left(self._crlfs, place) for place in (start, end))
            fitted = _fitted(self._exact[start:end], new, self._newline_at(start, end))
            parts += [self._exact[done:start], fitted.removeprefix("\ufeff") if self._mark and not start else fitted]
            done = end
        return self._mark + "".join([*parts, self._exact[done:]]).encode(*self._codec)

    @cached_property
    def _crlfs(self) -> list[int]:
        """Where `text` has a newline that is CRLF in the file."""
        return [found.start() - n for n, found in enumerate(re.finditer("\r\n", self._exact))]

    def _newline_at(self, start: int, end: int) -> str:
        """The ending that most lines of the span have, else that of the line that holds it."""
        if not self._crlfs:
            return "\n"
        if feeds := self._exact.count("\n", start, end):
            return "\r\n" if 2 * self._exact.count("\r\n", start, end) >= feeds else "\n"
        feed = self._exact.find("\n", end)
        return "\r\n" if self._exact.endswith("\r", 0, feed if feed >= 0 else self._exact.rfind("\n")) else "\n"

    def _check_unknown_encoding(self, spans: Sequence[tuple[int, int]], new: str) -> None:
        """Only ASCII can be added to such a file, and only where it cannot split a character."""
        replaced = {char for start, end in spans for char in self.text[start:end]}
        if added := [char for char in new if not (char.isascii() or char in replaced or char == UNKNOWN)]:
            raise Refusal(
                f"Not changed: the file is not UTF-8, so `{added[0]}` would leave it in two encodings. "
                "Keep to ASCII (an escape sequence may do), or ask the user whether to convert the file."
            )
        if any(place and _MAYBE_ONE_CHARACTER.match(self.text, place - 1) for span in spans for place in span):
            raise Refusal(
                f"Not changed: the file is not UTF-8, and what follows a {UNKNOWN} may be part of the same character. "
                "Quote text that starts and ends at a space or at the end of a line."
            )


def _fitted(exact: str, new: str, newline: str) -> str:
    """`new`, with the endings and undecodable bytes of the lines that it carries over from `exact`."""
    if exact.count("\r\n") in (0, exact.count("\n")) and not _UNDECODED.search(exact):
        return _with_newline(new, newline)
    old_lines, new_lines = lines_of(exact), lines_of(new)
    parts = []
    for tag, a, a_end, b, b_end in Alignment(lines_of(plain(exact)), lines_of(plain(new))).get_opcodes():
        old, fresh = "".join(old_lines[a:a_end]), "".join(new_lines[b:b_end])
        ending = newline if "\n" not in old else "\r\n" if "\r\n" in old else "\n"
        parts.append(old if tag == "equal" else _with_bytes_of(old, _with_newline(fresh, ending)))
    return "".join(parts)


def _with_newline(text: str, newline: str) -> str:
    return text if newline == "\n" else text.replace("\r\n", "\n").replace("\n", newline)


def _with_bytes_of(old: str, new: str) -> str:
    if UNKNOWN not in new:
        return new
    originals = re.findall(f"[\ud800-\udfff{UNKNOWN}]", old)
    if len(originals) != new.count(UNKNOWN):
        raise Refusal(
            f"Not changed: each {UNKNOWN} stands for a byte that is not UTF-8, and it is unclear which ones you keep. "
            "Make smaller edits that leave those characters out."
        )
    return "".join(part + original for part, original in zip(new.split(UNKNOWN), [*originals, ""], strict=True))


def save(path: Path, data: bytes) -> None:
    """Replaces the file in one step, so that its other hard links, as in pnpm's or uv's store, keep the old bytes.

    Only another user's file with no other name is written in place, since replacing it would change its owner.
    """
    old = path.stat() if path.exists() else None
    if old and old.st_nlink == 1 and os.geteuid() not in (0, old.st_uid):
        return _overwrite(path, data, old.st_size)
    write_atomically(path, data)
    if old and (os.geteuid() == 0 or old.st_gid in os.getgroups()):
        new = path.stat()
        if (new.st_uid, new.st_gid) != (old.st_uid, old.st_gid):
            os.chown(path, old.st_uid, old.st_gid)
            path.chmod(stat.S_IMODE(old.st_mode))
    return None


def _overwrite(path: Path, data: bytes, size: int) -> None:
    # The file grows first, so that a full disk strikes before any old byte is gone.
    try:
        with path.open("ab") as file:
            file.write(data[size:])
    except OSError:
        os.truncate(path, size)
        raise
    with path.open("r+b") as file:
        file.write(data[:size])
        file.truncate(len(data))
        os.fsync(file.fileno())
