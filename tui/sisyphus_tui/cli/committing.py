"""Commits that are made at the terminal, where the user can be asked and can type a passphrase."""

import os
import shutil
import subprocess
import sys
import tempfile
import textwrap
from collections.abc import Sequence
from pathlib import Path

from sisyphus_agents.config.options import Options
from sisyphus_agents.engine.shipping import landed
from sisyphus_agents.engine.shipping.contents import Contents
from sisyphus_agents.protocol.text import at_most, count, encodable, printable

_LISTED = 12


def tell(*lines: str) -> None:
    for line in lines:
        text = printable(encodable(line))
        print(wrapped(text, shutil.get_terminal_size().columns) if sys.stderr.isatty() else text, file=sys.stderr)


def wrapped(line: str, width: int) -> str:
    """Break a line between words, so that no path is cut in two, and indent the rest under its first word."""
    if len(line) <= width or "\n" in line:
        return line
    indent = " " * (len(line) - len(line.lstrip("- ")))
    return textwrap.fill(line, width, subsequent_indent=indent or "  ", break_long_words=False, break_on_hyphens=False)


def can_ask() -> bool:
    return sys.stdin.isatty() and sys.stderr.isatty()


def agrees(question: str, *, by_default: bool) -> bool:
    answer = _answer(f"{question} {'[Y/n]' if by_default else '[y/N]'}")
    return answer in ("y", "yes") or (by_default and answer == "")


def agreed_message(question: str, message: str) -> str:
    """Return the commit's message, which the user may edit first. It is empty if they say no."""
    while (answer := _answer(f"{question} [Y/n, e edits the message]")) in ("e", "edit"):
        message = _edited(message) or message
        tell(*_indented(message))
    return message if answer in ("", "y", "yes") else ""


def commit_lines(contents: Contents, message: str) -> list[str]:
    lines = [f"- commit {count(len(contents.entries), 'file')}: {_some(sorted(contents.entries))}", *_indented(message)]
    notes = {
        "with your edits to the session's own lines, in": contents.amended,
        "without your own uncommitted changes, in": contents.left_out,
        "without what is secret or not in this repository:": contents.withheld,
    }
    return [*lines, *(f"  {note} {_some(paths)}" for note, paths in notes.items() if paths)]


def offer_to_commit_landing(options: Options, id: str, *, is_agreed: bool) -> None:
    """The first question comes before the draft, so that a no costs no request."""
    asks = not is_agreed
    if asks and not (can_ask() and agrees("Commit what was landed?", by_default=True)):
        return
    commit = landed.prepare(options, id)
    tell(*(f"warning: {warning}" for warning in commit.warnings))
    tell("This will:", *commit_lines(commit.contents, commit.message))
    if asks:
        commit.message = agreed_message("Go ahead?", commit.message)
    tell(f"Committed {commit.make()[:12]}." if commit.message else "It stays uncommitted.")


def _answer(question: str) -> str:
    """The end of input is a no."""
    print(question, end=" ", file=sys.stderr, flush=True)
    line = sys.stdin.readline()
    return line.strip().lower() if line else "no"


def _edited(message: str) -> str:
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
    with tempfile.TemporaryDirectory(prefix="sisyphus-") as folder:
        file = Path(folder, "COMMIT_EDITMSG")
        file.write_text(encodable(f"{message}\n"), "utf-8")
        done = subprocess.run(["/bin/sh", "-c", f'{editor} "$@"', "sh", file], stdout=2)
        return file.read_text("utf-8-sig", errors="replace").strip() if done.returncode == 0 else ""


def _indented(message: str) -> list[str]:
    return [f"    {line}".rstrip() for line in message.split("\n")]


def _some(paths: Sequence[str]) -> str:
    return ", ".join(at_most(_LISTED, list(paths)))
