"""`sisyphus sessions`, `export`, `undo` and `redo`."""

import argparse
import asyncio
import sys
import time
from pathlib import Path

import msgspec

from sisyphus_agents.config.places import Places
from sisyphus_agents.engine import archive
from sisyphus_agents.protocol.records import Change
from sisyphus_agents.protocol.text import count, encodable, printable

_HOW = {"tool": "", "command": ", during a command", "background": ", while a job ran"}


def sessions(args: argparse.Namespace) -> int:
    found = archive.sessions(Places.find(Path.cwd()))
    for one in found:
        if one.problem:
            print(f"warning: {one.problem}", file=sys.stderr)
    readable = [one for one in found if not one.problem]
    if args.json:
        print(msgspec.json.encode(readable).decode())
        return 0
    for one in readable:
        print(f"{one.id}  {time.strftime('%Y-%m-%d %H:%M', time.localtime(one.updated))}  {one.preset:<10} {one.title}")
    if not found:
        print("This folder has no sessions yet.", file=sys.stderr)
    return 0


def export(args: argparse.Namespace) -> int:
    print(archive.export(Places.find(Path.cwd()), args.id), end="")
    return 0


def undo(args: argparse.Namespace) -> int:
    return _restore("Undid", redo=False, picked=tuple(args.pick))


def redo(args: argparse.Namespace) -> int:
    return _restore("Redid", redo=True, picked=())


def _restore(verb: str, redo: bool, picked: tuple[str, ...]) -> int:
    done = asyncio.run(archive.restore(Places.find(Path.cwd()), redo, picked))
    lines = [f"{verb} “{done.title}”: {count(len(done.changes), 'file')}.", *map(_row, done.changes)]
    if done.unsure:
        lines += ["Left alone, as these may be yours (--pick PATH takes one back):", *map(_row, done.unsure)]
    if done.problems:
        lines += ["Not restored:", *(f"  {problem}" for problem in done.problems)]
    print(encodable(printable("\n".join(lines))))
    return 0


def _row(change: Change) -> str:
    return f"  {change.path}  ({change.kind} by {change.by}{_HOW[change.how]})"
