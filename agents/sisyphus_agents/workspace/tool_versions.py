"""Finds the versions of tools that a project pins, where mise, asdf, nvm or fnm has installed them."""

import os
import re
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_ALIASES = {"node": "nodejs", "nodejs": "node", "go": "golang", "golang": "go"}
_FILES_OF_ONE = {".nvmrc": "node", ".node-version": "node", ".ruby-version": "ruby"}
_NAME = re.compile(r"\w[\w.+-]*")


def pinned_programs(root: Path, cwd: Path) -> list[Path]:
    """Their folders. The nearest pin of a tool holds."""
    pins: dict[str, str] = {}
    for folder in (one for one in (cwd, *cwd.parents) if one.is_relative_to(root)):
        with suppress(OSError, ValueError, AttributeError):  # the tool itself says what is wrong with its file
            for tool, version in _pins(folder):
                if _NAME.fullmatch(tool) and _NAME.fullmatch(version) and _ALIASES.get(tool) not in pins:
                    pins.setdefault(tool, version.removeprefix("v").removeprefix("ruby-"))
    return [found for tool, version in pins.items() if (found := _installed(tool, version))]


def _pins(folder: Path) -> Iterator[tuple[str, str]]:
    def text(name: str) -> str:
        return (folder / name).read_text("utf-8-sig") if os.path.isfile(folder / name) else ""

    for name in ("mise.toml", ".mise.toml", ".config/mise.toml"):
        for tool, about in tomllib.loads(text(name)).get("tools", {}).items():
            first = about[0] if isinstance(about, list) and about else about
            yield tool, str(first.get("version") if isinstance(first, dict) else first)
    yield from re.findall(r"(?m)^(\S+)[ \t]+(\S+)", text(".tool-versions"))
    yield from ((tool, text(name).strip()) for name, tool in _FILES_OF_ONE.items())


def _installed(tool: str, version: str) -> Path | None:
    def home(variable: str, usual: Path) -> Path:
        return Path(os.environ.get(variable) or usual)

    data = home("XDG_DATA_HOME", Path.home() / ".local/share")
    managers = (home("MISE_DATA_DIR", data / "mise"), home("ASDF_DATA_DIR", Path.home() / ".asdf"))
    shelves = [one / "installs" / name for one in managers for name in (tool, _ALIASES.get(tool, tool))]
    if tool in ("node", "nodejs"):
        shelves += [
            home("NVM_DIR", Path.home() / ".nvm") / "versions/node",
            home("FNM_DIR", data / "fnm") / "node-versions",
        ]
    fitting = [
        one
        for shelf in shelves
        for one in shelf.glob("*")
        if f"{one.name.removeprefix('v')}.".startswith(f"{version}.")
    ]
    newest = max(fitting, key=lambda one: [*map(int, re.findall(r"\d+", one.name))], default=None)
    return newest and next(
        filter(Path.is_dir, (newest / name for name in ("bin", "go/bin", "installation/bin"))), newest
    )
