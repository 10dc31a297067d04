"""The `lsp` tool."""

import asyncio
import functools
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from sisyphus_agents.features.lsp import documents, positions
from sisyphus_agents.features.lsp.connection import Json, ServerError
from sisyphus_agents.features.lsp.pool import LspPool
from sisyphus_agents.features.lsp.server import LanguageServer
from sisyphus_agents.features.lsp.servers import absence
from sisyphus_agents.protocol.errors import Refusal
from sisyphus_agents.protocol.text import clip, count, encodable, headline, printable
from sisyphus_agents.tools.base import Arguments, CallContext, Result, Tool
from sisyphus_agents.tools.effects import Reads
from sisyphus_agents.tools.files import fitting, named, open_text

ANSWER_SECONDS = 45.0
AGAIN_SECONDS = 2.0  # for a server that let the last question time out
_LISTED = 200
_HOVER_BYTES = 8_000
_INSTEAD = "Use `grep` and `read` instead."
_ROUTINES = (6, 9, 12)  # the kinds of symbol that are methods, constructors and functions
_VALUES = (7, 13, 14)  # properties, variables and constants


class LspArguments(Arguments):
    operation: Literal["diagnostics", "definition", "references", "implementation", "hover", "symbols"]
    path: str
    line: int = Field(default=0, ge=0, description="From 1")
    column: int = Field(default=0, ge=0, description="From 1; by default the line's main name")


class Lsp(Tool[LspArguments]):
    name = "lsp"
    gist = "definitions, references, diagnostics"
    description = "Ask a language server for a file's diagnostics or symbols, or about the name at a line."
    arguments = LspArguments
    parallel = harmless = True

    def __init__(self, pool: LspPool) -> None:
        self._pool = pool
        self._silent: set[str] = set()

    def effects(self, args: LspArguments, call: CallContext) -> list[Reads]:
        return [Reads(named(call, args.path))]

    def summary(self, args: LspArguments) -> str:
        return f"{args.operation} {args.path}{f':{args.line}' if args.line else ''}"

    async def run(self, args: LspArguments, call: CallContext) -> Result:
        path = named(call, args.path).resolve()
        await asyncio.to_thread(open_text, call, path)
        if not (server := await self._pool.server_for(call.workspace, path)):
            raise Refusal(f"{absence(self._pool.config, path)} {_INSTEAD}")
        server.failure = ""  # edits leave a broken server alone, but a direct question is worth another try
        seconds = AGAIN_SECONDS if server.name in self._silent else ANSWER_SECONDS
        self._silent.discard(server.name)
        try:
            async with asyncio.timeout(seconds), server.current([path]) as texts:
                if path not in texts:
                    raise Refusal(
                        f"{call.show(path)} is over the limit of {documents.SOURCE_BYTES:,} bytes. {_INSTEAD}"
                    )
                return Result(encodable(await _answer(server, args, call, path, texts[path].split("\n"))))
        except TimeoutError:
            self._silent.add(server.name)
            raise Refusal(
                f"{server.name} gave no answer in {seconds:g} seconds; it may still be loading. {_INSTEAD}"
            ) from None
        except ServerError as error:
            raise Refusal(f"{error} {_INSTEAD}") from None


async def _answer(server: LanguageServer, args: LspArguments, call: CallContext, path: Path, lines: list[str]) -> str:
    if args.operation == "diagnostics":
        return await _diagnostics(server, path, call.show(path), lines)
    if args.operation == "symbols":
        return await _symbols(server, path, call.show(path), lines)
    return await _about_name(server, args, call, path, lines)


async def _diagnostics(server: LanguageServer, path: Path, name: str, lines: list[str]) -> str:
    rows = []
    for problem in sorted(await server.diagnose(path), key=lambda problem: problem.severity):
        heading = f"{name}:{problem.line}: {problem.severity}: {headline(problem.message, 400)}"
        rows.append(f"{heading}\n    {_text(lines, problem.line)}")
    return _capped(rows, len(rows)) or f"{server.name} finds no errors or warnings in {name}."


async def _symbols(server: LanguageServer, path: Path, name: str, lines: list[str]) -> str:
    symbols = dict.fromkeys(_outline(await server.ask("documentSymbol", path) or [], 0))
    rows = [f"{name}:{line}: {'  ' * depth}{_text(lines, line)}" for line, depth in symbols]
    return _capped(rows, len(rows), 1_000) or f"{server.name} finds no symbols in {name}."


async def _about_name(
    server: LanguageServer, args: LspArguments, call: CallContext, path: Path, lines: list[str]
) -> str:
    """Answer a question about the name at a line, and offer the line's other names in case another was meant."""
    if not 0 < args.line <= len(lines):
        raise Refusal(f"`{args.operation}` needs a `line` from 1 to {len(lines)}. `symbols` and `grep` give lines.")
    line = lines[args.line - 1]
    if not (word := positions.name_at(line, args.column)):
        raise Refusal(f"{call.show(path)}:{args.line} holds no name: `{headline(line)}`. Give another line.")
    params: Json = {"position": {"line": args.line - 1, "character": positions.utf16_offset(line, word.start())}}
    if args.operation == "references":
        params["context"] = {"includeDeclaration": True}
    answer = await server.ask(args.operation, path, **params)
    if args.operation == "hover":
        body = clip(printable(_hover((answer or {}).get("contents", ""))).strip(), _HOVER_BYTES)
    else:
        locations = answer if isinstance(answer, list) else [answer]
        body = await asyncio.to_thread(_places, call, list(filter(None, locations)))
    others = [f"{name[0]} {name.start() + 1}" for name in positions.names(line)[:8] if name.start() != word.start()]
    choice = f" (other columns: {', '.join(others)})" if others and not (args.column and body) else ""
    return f"{args.operation} of `{word[0]}`{choice}:\n{body or f'{server.name} finds none.'}"


def _outline(symbols: list[Json], depth: int) -> Iterator[tuple[int, int]]:
    """The line and depth of each symbol, without the values that are local to a function."""

    def line_of(symbol: Json) -> int:
        return int((symbol.get("selectionRange") or symbol["location"]["range"])["start"]["line"]) + 1

    for symbol in sorted(symbols, key=line_of):
        yield line_of(symbol), depth
        inner = [child for child in symbol.get("children") or () if line_of(child) != line_of(symbol)]
        yield from _outline(
            [child for child in inner if symbol["kind"] not in _ROUTINES or child["kind"] not in _VALUES], depth + 1
        )


def _hover(contents: Any) -> str:
    if isinstance(contents, list):
        return "\n".join(map(_hover, contents))
    return str(contents["value"] if isinstance(contents, dict) else contents)


def _places(call: CallContext, locations: list[Json]) -> str:
    @functools.cache
    def lines_of(path: Path) -> list[str]:
        return [] if call.workspace.secrets.is_secret(path) else (documents.read(path) or "").split("\n")

    def place(location: Json) -> tuple[bool, Path, int]:
        path = documents.path_of(location.get("targetUri") or location["uri"])
        line = (location.get("targetSelectionRange") or location["range"])["start"]["line"] + 1
        return not path.is_relative_to(call.workspace.root), path, line

    places = sorted(set(map(place, locations)))
    rows = [f"{call.show(path)}:{line}: {_text(lines_of(path), line)}" for _, path, line in places[:_LISTED]]
    return _capped(rows, len(places))


def _text(lines: list[str], number: int) -> str:
    return headline(lines[number - 1], 200) if 0 < number <= len(lines) else "(not shown)"


def _capped(rows: list[str], total: int, limit: int = _LISTED) -> str:
    kept = fitting(rows[:limit])
    if left := total - len(kept):
        kept.append(f"[{count(left, 'more result')} left out. Use `grep` for the rest.]")
    return "\n".join(kept)
