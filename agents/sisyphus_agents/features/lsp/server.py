"""One language server, started on first use and kept in step with the files on disk."""

import asyncio
import itertools
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sisyphus_agents.features.lsp import documents
from sisyphus_agents.features.lsp.connection import SHAPE_ERRORS, Json, LspConnection, ServerError
from sisyphus_agents.features.lsp.servers import Found
from sisyphus_agents.tools.workspace import Workspace
from sisyphus_agents.workspace.confinement import Confinement
from sisyphus_agents.workspace.files.search import Search
from sisyphus_agents.workspace.processes.piped import start_piped

START_SECONDS = 8.0
_SETTLE_SECONDS = 0.2  # a server may publish a file's errors in several goes
_OPEN_FILES = 16  # each is read again at every question
_RESTART_CHANGES = 100
_CREATED, _CHANGED, _DELETED = 1, 2, 3
_TSSERVER = "typescript.tsserverRequest"
_SEVERITIES = {1: "error", 2: "warning"}
# With no position encoding on offer, every server counts in UTF-16.
_CAPABILITIES = {
    "workspace": {
        "configuration": True,
        "workspaceFolders": True,
        "didChangeWatchedFiles": {"dynamicRegistration": True, "relativePatternSupport": True},
    },
    "textDocument": {
        "publishDiagnostics": {"versionSupport": True},
        "diagnostic": {},
        "hover": {"contentFormat": ["markdown", "plaintext"]},
        "documentSymbol": {"hierarchicalDocumentSymbolSupport": True},
    },
    "experimental": {"serverStatusNotification": True},
}


@dataclass(frozen=True, order=True)
class Diagnostic:
    line: int  # from 1
    severity: str
    code: str
    message: str


class LanguageServer:
    def __init__(self, found: Found, workspace: Workspace) -> None:
        self.kind, self.folder, self.workspace, self._program = found.kind, found.folder, workspace, found.program
        self.name = found.kind.name
        self.lock = asyncio.Lock()
        self.failure = ""  # why it could not start
        self._connection: LspConnection | None = None
        self._capabilities: Json = {}
        self._loaded: asyncio.Future[None] = asyncio.Future()
        self._versions = itertools.count(1)
        self._open: dict[Path, str] = {}
        self._sources: documents.Stamps = {}
        self._installed: documents.Stamps = {}
        self._awaited: tuple[Path, int] | None = None
        self._published: asyncio.Queue[list[Json]] = asyncio.Queue()

    @asynccontextmanager
    async def current(self, paths: Iterable[Path]) -> AsyncIterator[dict[Path, str]]:
        """Sole use of the server, once it knows the files as they are. Gives the texts of those that are sources."""
        async with self.lock:
            if self.failure:
                raise ServerError(self.failure)
            try:
                yield await self._synchronise(list(paths))
            except SHAPE_ERRORS as error:
                raise ServerError(f"{self.name} gave an answer that breaks the Language Server Protocol.") from error

    async def _synchronise(self, wanted: list[Path]) -> dict[Path, str]:
        changed = await self._catch_up()
        # A server may be slow to notice a change on disk, but uses an open document at once.
        shown = [path for path in {*changed, *self._open} if not self.workspace.secrets.is_secret(path)]
        texts = await asyncio.to_thread(lambda: {path: documents.read(path) for path in (*shown, *wanted)})
        self.show(dict.fromkeys(self._open) | texts)
        await self._live.until(self._loaded)
        return {path: text for path in wanted if (text := texts[path]) is not None}

    def show(self, texts: Mapping[Path, str | None]) -> None:
        """Has the server take these for the files' texts until the next `current`. None stands for the disk."""
        for path, text in texts.items():
            if text is None and self._open.pop(path, None) is not None:
                self._live.notify("textDocument/didClose", {"textDocument": {"uri": path.as_uri()}})
            elif text is not None and text != self._open.get(path):
                self._send(path, text)

    async def ask(self, method: str, path: Path, **params: Any) -> Any:
        return await self._live.request(f"textDocument/{method}", {"textDocument": {"uri": path.as_uri()}} | params)

    async def diagnose(self, path: Path) -> list[Diagnostic]:
        """The errors and warnings of an open file."""
        if self._capabilities.get("diagnosticProvider") not in (None, False):
            items = (await self.ask("diagnostic", path) or {}).get("items") or []
        elif _TSSERVER in (self._capabilities.get("executeCommandProvider") or {}).get("commands", ()):
            items = await self._ask_tsserver(path)
        else:
            items = await self._await_published(path)
        return sorted(
            Diagnostic(item["range"]["start"]["line"] + 1, severity, str(item.get("code") or ""), _gist(item))
            for item in items
            if (severity := _SEVERITIES.get(item.get("severity") or 1))
        )

    async def close(self) -> None:
        connection, self._connection = self._connection, None
        if connection:
            await connection.close()

    @property
    def _live(self) -> LspConnection:
        if not self._connection:
            raise ServerError(f"{self.name} was stopped.")
        return self._connection

    async def _catch_up(self) -> list[Path]:
        """Starts the server, or tells it what changed. Gives the source files that did."""
        sources, installed = await Search(self.workspace.root, self.folder).run(
            lambda search: (documents.sources(self.kind, search), documents.installed(self.folder))
        )
        events = dict.fromkeys(self._sources.keys() - sources.keys(), _DELETED)
        for path, stamp in sources.items():
            if stamp != self._sources.get(path):
                events[path] = _CHANGED if path in self._sources else _CREATED
        outdated = installed != self._installed or len(events) > _RESTART_CHANGES
        if outdated or not (self._connection and self._connection.alive):
            await self.close()
            await self._start()
            events = {}
        self._sources, self._installed = sources, installed
        self.show(dict.fromkeys(list(self._open)[:-_OPEN_FILES]))
        if events:
            changes = [{"uri": path.as_uri(), "type": event} for path, event in events.items()]
            self._live.notify("workspace/didChangeWatchedFiles", {"changes": changes})
        return [path for path in events if path.suffix in self.kind.extensions]

    async def _start(self) -> None:
        shell, uri = self.workspace.shell, self.folder.as_uri()
        confinement = Confinement(sandboxed=bool(await shell.sandbox()))
        argv, env = await shell.argv([self._program, *self.kind.command[1:]], confinement, self.folder)
        self._open, self._loaded = {}, asyncio.Future()
        greeting = {
            "processId": None,  # ours means nothing inside the sandbox
            "rootUri": uri,
            "workspaceFolders": [{"uri": uri, "name": "workspace"}],
            "capabilities": _CAPABILITIES,
            "initializationOptions": self.kind.options,
        }
        try:
            self._connection = LspConnection(self.name, await start_piped(argv, self.folder, env), self._hear)
            async with asyncio.timeout(START_SECONDS):
                self._capabilities = (await self._live.request("initialize", greeting) or {}).get("capabilities", {})
        except BaseException as error:
            await self.close()
            if isinstance(error, TimeoutError):
                self.failure = f"{self.name} did not start within {START_SECONDS:g} seconds."
            elif isinstance(error, OSError | ServerError):
                self.failure = str(error)
            else:
                raise
            raise ServerError(self.failure) from None
        self._live.notify("initialized", {})
        # Some releases of pyright check nothing until they hear this. With no settings in it, they ask for them.
        self._live.notify("workspace/didChangeConfiguration", {"settings": None})
        if not self.kind.reports_status:
            self._loaded.set_result(None)

    def _send(self, path: Path, text: str) -> int:
        version = next(self._versions)
        document = {"uri": path.as_uri(), "version": version}
        if self._open.pop(path, None) is None:
            document |= {"languageId": documents.language_of(path), "text": text}
            self._live.notify("textDocument/didOpen", {"textDocument": document})
        else:
            self._live.notify("textDocument/didChange", {"textDocument": document, "contentChanges": [{"text": text}]})
        self._open[path] = text
        return version

    def _hear(self, method: str, params: Any) -> Any:
        """Take a request or a notification from the server, and return the answer if it needs one."""
        if method == "workspace/configuration":
            return [self.kind.options if item.get("section") == self.name else {} for item in params["items"]]
        if method == "experimental/serverStatus" and params["quiescent"] and not self._loaded.done():
            self._loaded.set_result(None)
        if method == "textDocument/publishDiagnostics" and self._awaited:
            path, version = self._awaited
            if documents.path_of(params["uri"]) == path and params.get("version") in (None, version):
                self._published.put_nowait(params.get("diagnostics") or [])
        return None

    async def _await_published(self, path: Path) -> list[Json]:
        """A new version of the same text makes the server speak, and tells its answer from an older one."""
        self._published = asyncio.Queue()
        self._awaited = path, self._send(path, self._open[path])
        first = asyncio.create_task(self._published.get())
        try:
            await self._live.until(first)
            await asyncio.sleep(_SETTLE_SECONDS)
        finally:
            first.cancel()
            self._awaited = None
        return [first.result(), *(self._published.get_nowait() for _ in range(self._published.qsize()))][-1]

    async def _ask_tsserver(self, path: Path) -> list[Json]:
        """typescript-language-server publishes late and in parts, and says nothing of a file that stays clean."""
        items = []
        for command in ("syntacticDiagnosticsSync", "semanticDiagnosticsSync"):
            request = {"command": _TSSERVER, "arguments": [command, {"file": path.as_uri()}]}
            answer = await self._live.request("workspace/executeCommand", request) or {}
            if "body" not in answer:
                raise ServerError(f"{self.name} could not check {path.name}.")
            items += [
                {
                    "range": {"start": {"line": one["start"]["line"] - 1}},
                    "severity": 1 if one["category"] == "error" else 2,
                    "code": one.get("code"),
                    "message": one["text"],
                }
                for one in answer["body"]
            ]
        return items


def _gist(item: Json) -> str:
    """The first paragraph. What follows is advice, with paths and line numbers that move."""
    return " ".join(str(item["message"]).partition("\n\n")[0].split())
