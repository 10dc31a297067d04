"""Tells the errors that a turn brought in from those that were there, and the sure ones from a server's guesses."""

import asyncio
import re
from collections.abc import Callable, Hashable, Sequence
from pathlib import Path

from sisyphus_agents.features.lsp.documents import text_of
from sisyphus_agents.features.lsp.server import Diagnostic, LanguageServer
from sisyphus_agents.features.lsp.servers import Kind, is_used
from sisyphus_agents.proof.findings import surplus
from sisyphus_agents.protocol.data import Data


class Error(Data, frozen=True):
    line: int
    code: str
    message: str
    source: str  # its line, without spaces

    def matches(self, patterns: Sequence[str]) -> bool:
        return any(re.match(pattern, f"{self.code} {self.message}") for pattern in patterns)


class NewError(Data, frozen=True):
    path: Path
    error: Error
    fails: bool  # the turn; else it is advice


async def new_errors(server: LanguageServer, paths: Sequence[Path]) -> list[NewError]:
    async with server.current(paths) as texts:
        now = {path: errors for path, text in texts.items() if (errors := _errors(await server.diagnose(path), text))}
        if not now:
            return []
        # The turn's other changes are taken back too, since an error in one file can come from a change to another.
        earlier, moved = await _before_the_turn(server)
        server.show(earlier)
        found = []
        for path, errors in now.items():
            if path not in earlier:
                continue
            # A file that was moved is held against what it was under its old name.
            origin = path if earlier[path] else _likeliest(texts[path], {one: earlier[one] for one in moved})
            old = _errors(await server.diagnose(origin), earlier[origin]) if origin else []
            used = await asyncio.to_thread(is_used, server.kind, server.workspace.root, path)
            found += [NewError(path, one, _fails(server.kind, used, one, old, errors)) for one in added(old, errors)]
        return found


def added(old: Sequence[Error], new: Sequence[Error]) -> list[Error]:
    """An error stays the same one when its line moves, and when either that line or the message is reworded."""
    keys: tuple[Callable[[Error], Hashable], ...] = (
        lambda one: (one.code, one.message, one.source),
        lambda one: (one.code, one.message),
        lambda one: (one.code, one.source),
    )
    for key in keys:
        old, new = surplus(old, new, key), surplus(new, old, key)
    return list(new)


def _fails(kind: Kind, used: bool, error: Error, old: Sequence[Error], now: Sequence[Error]) -> bool:
    if kind.configured:
        return True
    unresolved = [one for one in now if one.matches(kind.unresolved)]
    if used and not unresolved:
        return True
    # Any name may come from a wildcard import, and what the file already got away with is likely the server's mistake.
    wildcard = any("import*" in one.source for one in unresolved)
    familiar = any((one.code, one.message) == (error.code, error.message) for one in old)
    return error.matches(kind.certain) and not (wildcard or familiar)


def _errors(diagnostics: Sequence[Diagnostic], text: str) -> list[Error]:
    lines = text.split("\n")
    return [
        Error(one.line, one.code, one.message, "".join("".join(lines[one.line - 1 : one.line]).split()))
        for one in diagnostics
        if one.severity == "error"
    ]


async def _before_the_turn(server: LanguageServer) -> tuple[dict[Path, str], list[Path]]:
    """The earlier text of each changed file, empty for a new one; and the files that are gone."""
    workspace, texts, gone = server.workspace, {}, []

    def is_served(name: str) -> bool:
        path = workspace.root / name
        return path.suffix.lower() in server.kind.extensions and not workspace.secrets.is_secret(path)

    for name, (before, after) in (await workspace.ledger.unproved(is_served)).items():
        if (text := text_of(before or b"")) is not None:
            texts[workspace.root / name] = text
            if after is None:
                gone.append(workspace.root / name)
    return texts, gone


def _likeliest(text: str, gone: dict[Path, str]) -> Path | None:
    lines = set(text.split("\n"))
    shared = {path: len(lines.intersection(old.split("\n"))) for path, old in gone.items()}
    return max((path for path in shared if 2 * shared[path] > len(lines)), key=shared.__getitem__, default=None)
