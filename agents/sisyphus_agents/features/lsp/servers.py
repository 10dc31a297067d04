"""Which language server serves a file: the configured one, else a known one that is installed."""

import functools
import os
import shutil
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from sisyphus_agents.config.files import read_toml
from sisyphus_agents.config.layers import Config
from sisyphus_agents.protocol.data import Data

_PROJECT_BINS = (".venv/bin", "venv/bin", "node_modules/.bin")


class Kind(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """An entry of servers.toml, which explains the fields, or of `[lsp]`."""

    name: str
    command: tuple[str, ...] = ()
    language: str = ""
    extensions: tuple[str, ...] = ()
    install: str = ""
    manifests: tuple[str, ...] = ()
    used_if: dict[str, str] = {}
    only_if: str = ""
    certain: tuple[str, ...] = ()
    unresolved: tuple[str, ...] = ()
    options: dict[str, Any] = {}
    runs_project_code: bool = False
    reports_status: bool = False  # says when it has loaded the project, and answers wrongly until then
    configured: bool = False


class Found(Data, frozen=True):
    kind: Kind
    program: str
    folder: Path


@functools.cache
def _known() -> tuple[Kind, ...]:
    tables = read_toml(Path(__file__).with_name("servers.toml"))
    return tuple(
        msgspec.convert(tables.get(table.pop("like", ""), {}) | table | {"name": name}, Kind)
        for name, table in tables.items()
    )


def kinds(config: Config) -> list[Kind]:
    """Return the configured servers, and then the known ones for the extensions that are left."""
    servers = [_configured(name, setting.command, setting.extensions) for name, setting in config.settings.lsp.items()]
    taken = {extension for kind in servers for extension in kind.extensions}
    for kind in _known():
        if left := tuple(extension for extension in kind.extensions if extension not in taken):
            servers.append(replace(kind, extensions=left))
    return servers


def _configured(name: str, command: tuple[str, ...], written_extensions: tuple[str, ...]) -> Kind:
    """Return a server of the user's. What its setting leaves out comes from the known server that it resembles."""
    program = os.path.basename(command[0]) if command else ""
    same_program = next((kind for kind in _known() if kind.command[0] == program), Kind(name))
    same_name = next((kind for kind in _known() if name.lower() in (kind.name, kind.language)), same_program)
    extensions = tuple("." + written.lower().lstrip("*.") for written in written_extensions) or same_name.extensions
    return replace(same_program, name=name, command=command, extensions=extensions, configured=True)


def serving(config: Config, path: Path) -> list[Kind]:
    return [kind for kind in kinds(config) if path.suffix.lower() in kind.extensions and kind.command]


def find(config: Config, root: Path, path: Path, sandboxed: bool) -> Found | None:
    found = []
    for kind in serving(config, path):
        holders = (one for one in _folders(root, path) if any(os.path.isfile(one / name) for name in kind.manifests))
        folder = next(holders, root)
        # A private worktree has no installed dependencies, so it borrows the workspace's programs.
        homes = [folder, config.places.root / folder.relative_to(root), config.places.root]
        if (program := _program(kind, homes, sandboxed)) and (sandboxed or _safe_unconfined(config, kind)):
            found.append(Found(kind, program, folder))
    return next((one for one in found if is_used(one.kind, root, path)), found[0] if found else None)


def is_used(kind: Kind, root: Path, path: Path) -> bool:
    """Whether the project itself holds this file to that server's standard."""
    marks = ((folder / name, text) for folder in _folders(root, path) for name, text in kind.used_if.items())
    return any(
        os.path.isfile(file) and os.access(file, os.R_OK) and text.encode() in file.read_bytes() for file, text in marks
    )


def absence(config: Config, path: Path) -> str:
    """Why `find` found none, and how to get one."""
    wanted = [kind for kind in serving(config, path) if not kind.only_if or kind.configured]
    if not wanted:
        return f"No language server is set for {path.suffix or 'such'} files; [lsp.NAME] in config.toml adds one."
    if held := next((kind for kind in wanted if _program(kind, [config.places.root], True)), None):
        return f"There is no sandbox to run {held.name} in; naming it under [lsp.NAME] in config.toml would allow it."
    return _missing(wanted[0])


def report(config: Config) -> list[tuple[bool, str]]:
    """For each configured server and known language: whether it has a server, and which or how to get one."""
    groups: dict[str, list[Kind]] = {}
    for kind in kinds(config):
        groups.setdefault(f"[lsp.{kind.name}]" if kind.configured else kind.language, []).append(kind)
    rows = []
    for title, group in groups.items():
        if not group[0].extensions:
            rows.append((False, f'{title}: it serves no files. Add a line such as extensions = [".rb"].'))
        elif not group[0].command:
            rows.append((True, f"{title}: switched off"))
        elif programs := [program for kind in group if (program := _program(kind, [config.places.root], True))]:
            rows.append((True, f"{title}: {', '.join(programs)}"))
        else:
            rows.append((False, f"{title}: {_missing(next((one for one in group if not one.only_if), group[0]))}"))
    return rows


def _missing(kind: Kind) -> str:
    remedy = f"`{kind.install}` installs it" if kind.install else f"Install it, or mend `command` in [lsp.{kind.name}]"
    return f"{kind.command[0]} was not found. {remedy}."


def _safe_unconfined(config: Config, kind: Kind) -> bool:
    return kind.configured or config.trusted or not kind.runs_project_code


def _program(kind: Kind, homes: list[Path], sandboxed: bool) -> str | None:
    name = os.path.expanduser(kind.command[0])
    if os.sep in name:
        return shutil.which(str(homes[-1] / name))
    if kind.only_if and not kind.configured:
        homes = [home for home in homes if os.path.exists(home / kind.only_if)]
        if not (homes and sandboxed):
            return None
    own = [str(home / one) for home in homes for one in _PROJECT_BINS] if sandboxed else []
    return shutil.which(name, path=os.pathsep.join([*own, *filter(os.path.isabs, os.get_exec_path())]))


def _folders(root: Path, path: Path) -> list[Path]:
    """From the root down to the file's own."""
    return [folder for folder in reversed(path.parents) if folder.is_relative_to(root)]
