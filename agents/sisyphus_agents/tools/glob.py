"""The `glob` tool."""

import heapq
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from sisyphus_agents.protocol.errors import Refusal
from sisyphus_agents.tools.base import Arguments, CallContext, Result, Tool
from sisyphus_agents.tools.effects import Reads
from sisyphus_agents.tools.files import fitting, missing, named
from sisyphus_agents.workspace.files.globs import matcher
from sisyphus_agents.workspace.files.search import Search

FILES = 500


class GlobArguments(Arguments):
    pattern: str
    path: str = ""


class Glob(Tool[GlobArguments]):
    name = "glob"
    description = (
        "List the files under `path` that match, e.g. `src/**/*.{ts,tsx}`; a pattern with no slash matches names "
        "at any depth. Git-ignored folders are searched only if named."
    )
    arguments = GlobArguments
    parallel = harmless = True

    def effects(self, args: GlobArguments, call: CallContext) -> list[Reads]:
        return [Reads(_split(args, call)[0])]

    async def run(self, args: GlobArguments, call: CallContext) -> Result:
        start, pattern = _split(args, call)
        folder, matches = start.resolve(), glob_filter(pattern)

        def consume(search: Search) -> Result:
            if not os.path.exists(folder):
                raise missing(call, folder)
            if not folder.is_dir():
                raise Refusal(f"{call.show(folder)} is not a folder. Give a folder as `path`.")
            total, skipped = 0, len(os.path.join(folder, ""))

            def found() -> Iterator[str]:
                nonlocal total
                for path in map(str, search.files()):
                    if matches(path[skipped:]) and not os.path.islink(path):
                        total += 1
                        yield path

            shown = fitting(call.show(Path(path)) for path in heapq.nsmallest(FILES, found()))
            if len(shown) < total:
                shown.append(f"[The first {len(shown)} of {total:,} files. Narrow the pattern or `path`.]")
            return Result("\n".join(shown) or "No files match. Folders and git-ignored files are not listed.")

        return await Search(call.workspace.root, folder).run(consume)


def glob_filter(pattern: str) -> Callable[[str], bool]:
    try:
        return matcher(pattern)
    except ValueError as error:
        raise Refusal(f"The glob cannot be used: {error}. Give a simpler one.") from None


def _split(args: GlobArguments, call: CallContext) -> tuple[Path, str]:
    """The pattern's plain folders belong to the path, which the gate judges."""
    plain = re.match(r"[^*?\[{]*/", args.pattern)
    if not plain:
        return named(call, args.path), args.pattern
    folders = os.path.join(args.path, os.path.expanduser(plain[0]))
    return named(call, folders), "./" + args.pattern[plain.end() :]
