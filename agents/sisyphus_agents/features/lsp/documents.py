"""Files as a language server is told of them: their text, their address and what changed on disk."""

import os
from pathlib import Path
from urllib.parse import unquote, urlsplit

from sisyphus_agents.features.lsp.servers import Kind
from sisyphus_agents.protocol.errors import Refusal
from sisyphus_agents.tools.files import contents
from sisyphus_agents.workspace.files.search import Search
from sisyphus_agents.workspace.files.textfile import TextFile

SOURCE_BYTES = 2_000_000
_INSTALLED = ("node_modules", ".venv/lib/*/site-packages", "venv/lib/*/site-packages")
_LANGUAGES = {
    **dict.fromkeys((".py", ".pyi"), "python"),
    **dict.fromkeys((".ts", ".mts", ".cts"), "typescript"),
    **dict.fromkeys((".js", ".mjs", ".cjs"), "javascript"),
    ".tsx": "typescriptreact",
    ".jsx": "javascriptreact",
    ".rs": "rust",
    ".rb": "ruby",
    ".cs": "csharp",
    ".h": "c",
    ".cc": "cpp",
    ".hpp": "cpp",
    ".kt": "kotlin",
    ".sh": "shellscript",
    ".yml": "yaml",
}

Stamps = dict[Path, tuple[int, int]]


def language_of(path: Path) -> str:
    return _LANGUAGES.get(path.suffix.lower(), path.suffix[1:].lower())


def path_of(uri: str) -> Path:
    return Path(unquote(urlsplit(uri).path, errors="surrogateescape"))


def text_of(data: bytes) -> str | None:
    """With newlines alone as line ends; None for what is no source file."""
    try:
        return TextFile(data).text.replace("\r", "\n") if len(data) <= SOURCE_BYTES else None
    except ValueError:
        return None


def read(path: Path) -> str | None:
    try:
        return text_of(contents(path, path.name))
    except Refusal:
        return None


def sources(kind: Kind, search: Search) -> Stamps:
    suffixes = (*kind.extensions, *kind.manifests)
    return _stamps([path for path in search.files() if path.name.endswith(suffixes)])


def installed(folder: Path) -> Stamps:
    """Changes when a package is added to the project's environment, which git ignores."""
    return _stamps([path for pattern in _INSTALLED for path in folder.glob(pattern)])


def _stamps(paths: list[Path]) -> Stamps:
    stamps = {}
    for path in paths:
        try:
            status = os.stat(path)
        except OSError:
            continue  # it has just gone
        stamps[path] = status.st_ctime_ns, status.st_size
    return stamps
