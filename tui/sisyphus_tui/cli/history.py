"""`sisyphus sessions`, `rename`, `delete`, `export`, `diff`, `undo`, `redo`, `rewind` and `fork`."""

import argparse
import json
import sys
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from sisyphus_agents.config.places import Places
from sisyphus_agents.engine import archive, cards, deletion
from sisyphus_agents.protocol.board import Card
from sisyphus_agents.protocol.commands import Rewind, Undo
from sisyphus_agents.protocol.records import Change, Restoration
from sisyphus_agents.protocol.restorations import authorship, restoration_text
from sisyphus_agents.protocol.text import encodable, headline, printable


def sessions(args: argparse.Namespace) -> int:
    """List this folder's sessions, or only those that hold the given words."""
    places = Places.find(Path.cwd())
    found = cards.of_folder(places)
    excerpts = {}
    if args.words:
        excerpts = {match.id: match.excerpt for match in archive.sessions(places, " ".join(args.words))}
        found = [card for card in found if card.id in excerpts]
    readable = []
    for card in found:
        if card.problem:
            print(f"warning: {card.problem}", file=sys.stderr)
        else:
            readable.append(card)
    if args.json:
        print(json.dumps(msgspec.to_builtins(readable), separators=(",", ":")))
        return 0
    for card in readable:
        when = time.strftime("%Y-%m-%d %H:%M", time.localtime(card.updated))
        print(f"{card.id}  {when}  {card.preset:<10} {card.title}{_state_and_worktree(card)}")
        if excerpt := excerpts.get(card.id):
            print(f"    {excerpt}")
    if not found:
        print("No session here holds that." if args.words else "This folder has no sessions yet.", file=sys.stderr)
    return 0


def rename(args: argparse.Namespace) -> int:
    archive.rename(Places.find(Path.cwd()), args.id, args.name)
    return 0


def delete(args: argparse.Namespace) -> int:
    print(printable(deletion.delete(Places.find(Path.cwd()), args.id)))
    return 0


def _state_and_worktree(card: Card) -> str:
    notes: list[str] = [card.state] if card.state in ("working", "waiting") else []
    if card.worktree:
        notes.append(f"{card.worktree} {card.landing}".strip())
    return f"  ({', '.join(notes)})" if notes else ""


def export(args: argparse.Namespace) -> int:
    print(archive.export(Places.find(Path.cwd()), args.id), end="")
    return 0


def diff(args: argparse.Namespace) -> int:
    patch = archive.diff(Places.find(Path.cwd()), args.resume, args.turn)
    if sys.stdout.isatty():
        print(printable(patch.decode(errors="replace")), end="")
    else:
        sys.stdout.buffer.write(patch)
    return 0


def undo(args: argparse.Namespace) -> int:
    return _take_back(Undo(skip=args.skip), args)


def redo(args: argparse.Namespace) -> int:
    return _restore(Undo(redo=True, skip=args.skip), args.resume)


def rewind(args: argparse.Namespace) -> int:
    if args.turn is not None:
        return _take_back(Rewind(args.turn, files=not args.chat_only), args)
    for turn in archive.turns(Places.find(Path.cwd()), args.resume):
        print(f"{turn.number:>3}  {time.strftime('%Y-%m-%d %H:%M', time.localtime(turn.at))}  {headline(turn.message)}")
    return 0


def fork(args: argparse.Namespace) -> int:
    print(archive.fork(Places.find(Path.cwd()), args.resume, args.before))
    return 0


def _take_back(request: Undo | Rewind, args: argparse.Namespace) -> int:
    request = replace(request, picked=tuple(args.pick), kept=tuple(args.keep))
    if not args.yes and sys.stdin.isatty() and sys.stdout.isatty():
        preview = archive.restore(Places.find(Path.cwd()), request, args.resume, apply=False)
        if guessed := [change for change in _by_timing(preview) if change.path not in args.pick]:
            if (kept := _ask_which_to_keep(guessed)) is None:
                print("Nothing was changed.")
                return 1
            request = replace(request, kept=(*request.kept, *kept))
    return _restore(request, args.resume)


def _ask_which_to_keep(guessed: list[Change]) -> list[str] | None:
    """Return the paths that the user wants left as they are, or None if nothing is to be done."""
    _show("These changed while a command ran whose writes could not be seen, so some may be yours:")
    _show(*(f"{number:>3}{_row(change)}" for number, change in enumerate(guessed, 1)))
    by_number = {str(number): change.path for number, change in enumerate(guessed, 1)}
    with suppress(EOFError):
        while True:
            answer = input("Take them back? [y]es, [n]o and stop, or the numbers of those to keep: ").lower()
            words = answer.replace(",", " ").split()
            if words in (["y"], ["yes"]):
                return []
            if words in ([], ["n"], ["no"]):
                break
            if all(word in by_number for word in words):
                return [by_number[word] for word in words]
    return None


def _restore(request: Undo | Rewind, session: str | None) -> int:
    """Carry out an undo, redo or rewind, and list what it did. Return 3 if any of it could not be done."""
    done = archive.restore(Places.find(Path.cwd()), request, session)
    is_redo = isinstance(request, Undo) and request.redo
    guessed = [] if is_redo else _by_timing(done)
    _show(restoration_text(request, done))
    _show(*(_row(change) for change in done.changes if is_redo or change.certainty != "timing"))
    _show_under("Judged by timing (if one was yours, `sisyphus redo` brings all back):", map(_row, guessed))
    _show_under("Left alone, as these may be yours (--pick PATH takes one back):", map(_row, done.unsure))
    _show_under("Not restored:", (f"  {problem}" for problem in done.problems))
    if done.stuck and isinstance(request, Undo):
        _show("This turn is still next in line. Add --skip to pass over it.")
    return 3 if done.problems or done.stuck else 0


def _by_timing(restoration: Restoration) -> list[Change]:
    return [change for change in restoration.changes if change.certainty == "timing"]


def _row(change: Change) -> str:
    return f"  {change.path}  ({change.kind} by {authorship(change.by, change)})"


def _show_under(heading: str, rows: Iterable[str]) -> None:
    if listed := list(rows):
        _show(heading, *listed)


def _show(*lines: str) -> None:
    if lines:
        print(encodable(printable("\n".join(lines))))
