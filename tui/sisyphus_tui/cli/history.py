"""`sisyphus sessions`, `rename`, `delete`, `export`, `diff`, `undo`, `redo`, `rewind` and `fork`."""

import argparse
import json
import sys
import time
from pathlib import Path

import msgspec

from sisyphus_agents.config.places import Places
from sisyphus_agents.engine import archive, cards, deletion
from sisyphus_agents.protocol.board import Card
from sisyphus_agents.protocol.commands import Rewind, Undo
from sisyphus_agents.protocol.records import Change
from sisyphus_agents.protocol.restorations import restoration_text
from sisyphus_agents.protocol.text import encodable, headline, printable

_HOW = {"command": ", during a command", "background": ", while a job ran", "check": ", during a check"}


def sessions(args: argparse.Namespace) -> int:
    found, excerpts = cards.of_folder(places := Places.find(Path.cwd())), {}
    if args.words:
        excerpts = {one.id: one.excerpt for one in archive.sessions(places, " ".join(args.words))}
        found = [one for one in found if one.id in excerpts]
    for one in found:
        if one.problem:
            print(f"warning: {one.problem}", file=sys.stderr)
    readable = [one for one in found if not one.problem]
    if args.json:
        print(json.dumps([msgspec.to_builtins(one) for one in readable], separators=(",", ":")))
        return 0
    for one in readable:
        when = time.strftime("%Y-%m-%d %H:%M", time.localtime(one.updated))
        print(f"{one.id}  {when}  {one.preset:<10} {one.title}{_state_and_worktree(one)}")
        if excerpt := excerpts.get(one.id):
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
    return _restore(Undo(picked=tuple(args.pick), skip=args.skip), args.resume)


def redo(args: argparse.Namespace) -> int:
    return _restore(Undo(redo=True, skip=args.skip), args.resume)


def rewind(args: argparse.Namespace) -> int:
    if args.turn is not None:
        return _restore(Rewind(args.turn, files=not args.chat_only, picked=tuple(args.pick)), args.resume)
    for turn in archive.turns(Places.find(Path.cwd()), args.resume):
        print(f"{turn.number:>3}  {time.strftime('%Y-%m-%d %H:%M', time.localtime(turn.at))}  {headline(turn.message)}")
    return 0


def fork(args: argparse.Namespace) -> int:
    print(archive.fork(Places.find(Path.cwd()), args.resume, args.before))
    return 0


def _restore(request: Undo | Rewind, session: str | None) -> int:
    done = archive.restore(Places.find(Path.cwd()), request, session)
    lines = [restoration_text(request, done), *map(_row, done.changes)]
    if done.unsure:
        lines += ["Left alone, as these may be yours (--pick PATH takes one back):", *map(_row, done.unsure)]
    if done.problems:
        lines += ["Not restored:", *(f"  {problem}" for problem in done.problems)]
    if done.stuck and isinstance(request, Undo):
        lines.append("Clear that and try again, or add --skip to pass over this turn.")
    print(encodable(printable("\n".join(lines))))
    return 3 if done.problems else 0


def _row(change: Change) -> str:
    return f"  {change.path}  ({change.kind} by {change.by}{_HOW.get(change.how, '')})"
