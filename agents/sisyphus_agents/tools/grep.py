"""The `grep` tool."""

import functools
import itertools
import os
import re
from pathlib import Path

from pydantic import Field

from sisyphus_agents.protocol.errors import Refusal
from sisyphus_agents.tools.base import Arguments, CallContext, Result, Tool
from sisyphus_agents.tools.effects import Reads
from sisyphus_agents.tools.files import fitting, missing, named
from sisyphus_agents.tools.glob import glob_filter
from sisyphus_agents.workspace.files.globs import alternatives
from sisyphus_agents.workspace.files.search import Search
from sisyphus_agents.workspace.files.textfile import MARKS_NOTE, UNKNOWN

HITS = 250


class GrepArguments(Arguments):
    pattern: str
    path: str = ""
    include: str = Field(default="", description="Glob, e.g. *.{py,pyi}")


class Grep(Tool[GrepArguments]):
    name = "grep"
    description = (
        "Find lines that match a regular expression, as path:line:text, in a file or folder. "
        "Prefix (?i) to ignore case. Git-ignored paths are searched only if named."
    )
    arguments = GrepArguments
    parallel = harmless = True

    def effects(self, args: GrepArguments, call: CallContext) -> list[Reads]:
        return [Reads(named(call, args.path))]

    async def run(self, args: GrepArguments, call: CallContext) -> Result:
        target = named(call, args.path).resolve()
        excludes = args.include.startswith("!")
        matches = glob_filter(args.include.removeprefix("!") or "*")

        @functools.lru_cache(maxsize=64)
        def is_shown(path: Path) -> bool:
            if path == target:
                return True
            # Even the fact that a secret matched would give it away, guess by guess.
            included = matches(str(path.relative_to(target))) or matches(call.show(path))
            return included != excludes and not call.workspace.secrets.is_secret(path)

        def consume(search: Search) -> Result:
            if not os.path.exists(target):
                raise missing(call, target)
            if not (target.is_dir() or target.is_file()):
                raise Refusal(f"{call.show(target)} is a special file. Name a regular file or a folder.")
            found = (hit for hit in search.hits(args.pattern, _suffixes(args.include)) if is_shown(hit.path))
            hits = sorted(itertools.islice(found, HITS + 1))
            return _listing([f"{call.show(hit.path)}:{hit.line}:{hit.text}" for hit in hits])

        return await Search(call.workspace.root, target).run(consume)

    def summary(self, args: GrepArguments) -> str:
        return " ".join(filter(None, (args.pattern, args.path, args.include)))


def _listing(matches: list[str]) -> Result:
    """Return as many matches as fit in a result, with notes on what is missing from them."""
    shown = fitting(matches[:HITS])
    notes = []
    if len(shown) < len(matches):
        notes.append(f"[Cut at {len(shown)} matches. For the rest, narrow the pattern, `path` or `include`.]")
    if any(UNKNOWN in line for line in shown):
        notes.append(MARKS_NOTE)
    return Result("\n".join(shown + notes) or "No matches. Git-ignored, binary and secret files are not searched.")


def _suffixes(include: str) -> list[str]:
    found = [re.fullmatch(r"[^!]*(\.\w+)", one) for one in alternatives(include)]
    return [one[1] for one in found if one] if all(found) else []
