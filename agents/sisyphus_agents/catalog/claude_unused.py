"""Lists the parts of a Claude Code set-up that have no effect here."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from sisyphus_agents.catalog.catalog import Catalog
from sisyphus_agents.catalog.claude import our_tool
from sisyphus_agents.catalog.documents import Document, markdown_files
from sisyphus_agents.config.claude_settings import read_json, settings_files
from sisyphus_agents.config.layers import Config
from sisyphus_agents.config.places import claude_home, claude_state_file
from sisyphus_agents.protocol.errors import UsageError

_SETTINGS = (
    *("$schema", "hooks", "disableAllHooks", "permissions", "permissions.deny", "permissions.ask"),
    *("disabledMcpjsonServers", "enabledMcpjsonServers", "enableAllProjectMcpServers"),
)
_COMMAND_KEYS = ("name", "description", "argument-hint", "disable-model-invocation")
_AGENT_KEYS = ("name", "description", "tools", "disallowedtools", "model")
_LABELS = ("license", "metadata", "version", "author", "tags", "compatibility", "color")  # which ask for nothing
_MANAGED = (Path("/etc/claude-code"), Path("/Library/Application Support/ClaudeCode"))


def unused(config: Config, catalog: Catalog) -> list[str]:
    """Return a line for each file of Claude Code's that is not used here, or that has settings which are not.

    Only names are given, since a value may be a secret.
    """
    folders = [claude_home()]
    if config.trusted:
        folders.append(config.places.root / ".claude")
    return list(dict.fromkeys(_unused_settings(config, catalog, folders) + _unused_files(config, folders)))


def _unused_settings(config: Config, catalog: Catalog, folders: list[Path]) -> list[str]:
    found = [(path, _settings(path)) for path in settings_files(config.places.root, with_project=config.trusted)]
    found += [(command.path, _front_matter(command.path, _COMMAND_KEYS)) for command in catalog.commands.values()]
    found += [(path, _agent(path)) for folder in folders for path in markdown_files(folder / "agents")]
    found.append((claude_state_file(), _servers(claude_state_file(), config.places.root)))
    lines = []
    for path, names in found:
        with contextlib.suppress(UsageError):  # the file is read only now, and whatever loads it reports its faults
            if listed := ", ".join(names):
                lines.append(f"{path}: not used: {listed}.")
    return lines


def _unused_files(config: Config, folders: list[Path]) -> list[str]:
    paths = [folder / name for folder in folders for name in ("output-styles", "keybindings.json")]
    paths += [claude_home() / "plugins/installed_plugins.json", *_MANAGED]
    paths += [folder / name for folder in config.places.root.parents for name in ("CLAUDE.md", "CLAUDE.local.md")]
    return [f"{path} is not used." for path in paths if os.path.exists(path)]


def _settings(path: Path) -> Iterator[str]:
    settings = read_json(path)
    if isinstance(permissions := settings.get("permissions"), dict):
        settings |= {f"permissions.{key}": value for key, value in permissions.items()}
    yield from (key for key, value in settings.items() if key not in _SETTINGS and value not in ([], {}))


def _front_matter(path: Path, used: tuple[str, ...]) -> Iterator[str]:
    yield from (key for key in Document.read(path).names() if key not in (*used, *_LABELS))


def _agent(path: Path) -> Iterator[str]:
    if (document := Document.read(path)).fence == "---":
        yield from _front_matter(path, _AGENT_KEYS)
        if (model := document.text("model")) not in ("", "inherit") and "/" not in model:
            yield f"model {model} (write PROVIDER/MODEL)"
        tools = (entry.partition("(")[0].strip() for entry in document.text("tools").split(","))
        yield from (f"the tool {name}" for name in tools if name.isalpha() and not our_tool(name))


def _servers(path: Path, root: Path) -> Iterator[str]:
    state = read_json(path)
    projects = state.get("projects")
    for table in (state, projects.get(str(root)) if isinstance(projects, dict) else None):
        if isinstance(table, dict) and isinstance(servers := table.get("mcpServers"), dict):
            yield from (f"the MCP server {name} (copy it to [mcp] in config.toml)" for name in servers)
