"""Lists and searches files with ripgrep, else with git, in flat memory."""

import asyncio
import os
import re
import shutil
import subprocess
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, TypeVar

from sisyphus_agents.git.run import NO_PROGRAMS
from sisyphus_agents.git.variables import environment
from sisyphus_agents.protocol.errors import Refusal
from sisyphus_agents.protocol.text import clip

SECONDS = 60
_CHUNK = 65_536
_BEFORE, _WINDOW = 120, 400  # bytes of a long line: before its match, and in all
_HEAD = re.compile(rb"([^\0]+)\0(\d+)[:\0](\d+)[:\0]")
_BINARY_NOTICE = re.compile(rb"binary file .*\(found .* byte around offset \d+\)\r?\n$")

T = TypeVar("T")


@dataclass(frozen=True, order=True)
class Hit:
    path: Path
    line: int
    text: str


class Search:
    """Of one file or folder. Ignore rules hold, unless they would hide the whole of what was asked for."""

    def __init__(self, root: Path, target: Path) -> None:
        self._root, self._target = root, target
        self._stopped = threading.Event()
        self._child: subprocess.Popen[bytes] | None = None

    async def run(self, consume: Callable[["Search"], T]) -> T:
        """Calls `consume` in a thread. The program that it reads from ends with this call, also on a cancel."""
        try:
            async with asyncio.timeout(SECONDS):
                return await asyncio.to_thread(consume, self)
        except TimeoutError:
            raise Refusal(f"The search was stopped after {SECONDS} seconds. Give a narrower `path`.") from None
        finally:
            self._stopped.set()
            if self._child:
                self._child.kill()

    def files(self) -> Iterator[Path]:
        return self._files(self._honours_ignores())

    def hits(self, pattern: str, suffixes: Sequence[str] = ()) -> Iterator[Hit]:
        """`suffixes`, such as `.py`, only spare work: the caller still judges each path."""
        if "\n" in pattern or "\0" in pattern:
            raise Refusal("A pattern matches within one line. Search for one of its lines.")
        rg = ["--with-filename", "--no-heading", "--line-number", "--column", "--crlf", "--engine=auto"]
        rg += [word for suffix in suffixes for word in (f"--type-add=wanted:*{suffix}", "--type=wanted")]
        git = ["-I", "--line-number", "--column", "-e", f"(*ANYCRLF){pattern}"]
        return self._read([*rg, f"--regexp={pattern}"], git, self._honours_ignores(), _hits)

    def _files(self, ignores: bool) -> Iterator[Path]:
        return self._read(["--files"], ["--files-without-match", "-e", "^(?!)"], ignores, _names)

    def _honours_ignores(self) -> bool:
        return self._target == self._root or (self._target.is_dir() and any(self._files(True)))

    def _read(
        self, rg: list[str], git: list[str], ignores: bool, parse: Callable[[IO[bytes], Path], Iterator[T]]
    ) -> Iterator[T]:
        folder = self._target if self._target.is_dir() else self._target.parent
        base = self._root if ignores and folder.is_relative_to(self._root) else folder
        with tempfile.TemporaryFile() as errors:
            with subprocess.Popen(
                [*_command(rg, git, base, ignores), "--", self._target.relative_to(base)],
                cwd=base,
                env=environment({"LC_ALL": "C.UTF-8"}),
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=errors,
            ) as child:
                self._child = child
                try:
                    if child.stdout and not self._stopped.is_set():
                        yield from parse(child.stdout, base)
                        child.wait()
                finally:
                    child.kill()
            errors.seek(0)
            complaint = errors.read(_CHUNK).decode(errors="replace").replace("(*ANYCRLF)", "").strip()
        if child.returncode > 1 and complaint and "No files were searched" not in complaint:
            raise Refusal(
                f"The search failed:\n{clip(complaint, 1000)}\n"
                "If the regular expression is at fault, put a backslash before each of ()[]{}.*+?| that is plain text."
            )


def _command(rg: list[str], git: list[str], base: Path, ignores: bool) -> list[str]:
    if program := shutil.which("rg"):
        rules = ["--no-ignore-dot" if ignores else "--no-ignore"]
        if not any(os.path.exists(folder / ".git") for folder in (base, *base.parents)):
            rules.append("--no-require-git")
        return [program, "--no-config", "--no-messages", "--null", "--hidden", "--glob=!.git", *rules, *rg]
    if program := shutil.which("git"):
        start = [program, *NO_PROGRAMS, "grep", "--no-index", "--no-full-name"]
        rules = ["--exclude-standard" if ignores else "--no-exclude-standard"]
        return [*start, "--no-color", "--null", "--perl-regexp", *rules, *git]
    raise Refusal("Searching needs ripgrep or git, and neither is installed. Tell the user; `read` lists a folder.")


def _names(output: IO[bytes], base: Path) -> Iterator[Path]:
    rest = b""
    while chunk := os.read(output.fileno(), _CHUNK):
        *names, rest = (rest + chunk).split(b"\0")
        yield from (base / os.fsdecode(name) for name in names)


def _hits(output: IO[bytes], base: Path) -> Iterator[Hit]:
    chunk = b""
    while more := output.readline(_CHUNK):
        chunk += more
        if head := _HEAD.match(chunk):
            text = _window(output, chunk[head.end() :], int(head[3]) - 1)
            yield Hit(base / os.fsdecode(head[1]), int(head[2]), text)
        elif len(chunk) < _CHUNK and not _BINARY_NOTICE.search(chunk):
            continue  # a newline in a file's name
        chunk = b""


def _window(output: IO[bytes], chunk: bytes, column: int) -> str:
    """Reads to the end of the line, and keeps the part around the column."""
    whole = chunk.endswith(b"\n") and len(chunk) <= _WINDOW
    start = 0 if whole else max(0, column - _BEFORE)
    kept, size = b"", 0
    while chunk:
        kept += chunk[max(0, start - size) : max(0, start + _WINDOW - size)]
        size += len(chunk)
        chunk = b"" if chunk.endswith(b"\n") else output.readline(_CHUNK)
    text = kept.decode("utf-8-sig", "replace").rstrip("\r\n")
    return ("…" if start else "") + text + ("…" if size > start + _WINDOW else "")
