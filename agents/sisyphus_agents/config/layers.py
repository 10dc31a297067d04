"""Merges the settings: built-in providers, the user's file, choices made in the app, then a trusted project's."""

import difflib
from functools import reduce
from pathlib import Path
from typing import Any

from msgspec import field
from pydantic import ValidationError

from sisyphus_agents.config.files import faults, read_toml, write_toml
from sisyphus_agents.config.options import Options
from sisyphus_agents.config.places import Places
from sisyphus_agents.config.schema import CheckSetting, McpServer, Settings
from sisyphus_agents.config.tables import Tree, merged, nested
from sisyphus_agents.config.trust import is_trusted, left_by_commands, own_settings
from sisyphus_agents.protocol.data import Data
from sisyphus_agents.protocol.errors import UsageError
from sisyphus_agents.protocol.masking import Mask

BUILT_IN = Path(__file__).with_name("providers.toml")


class Config(Data, frozen=True):
    places: Places
    settings: Settings
    trusted: bool
    ignored: tuple[str, ...] = ()  # the project's own settings, while it is not trusted
    warnings: tuple[str, ...] = ()
    editors_servers: frozenset[str] = frozenset()  # the MCP servers of `settings` that an editor defined
    addressed: frozenset[str] = frozenset()  # the providers whose base_url the user chose
    mask: Mask = field(default_factory=Mask)  # `mask.add(value)` keeps a secret out of tool results and the log
    # The keys that providers have used, which no command gets under any name.
    keys_in_use: set[str] = field(default_factory=set)
    folders: list[Path] = field(default_factory=list)  # those that the user has added to the workspace

    def added_to(self, root: Path) -> tuple[Path, ...]:
        """An isolated lane has none, since they are not in its copy."""
        return tuple(self.folders) if root == self.places.root else ()


def load(options: Options) -> Config:
    places = Places.find(options.cwd, options.home)
    trusted = options.trust or is_trusted(places)
    written = read_toml(places.config / "config.toml")
    layers = {BUILT_IN: read_toml(BUILT_IN), places.config / "config.toml": written}
    layers[_choices_file(places)] = _choices(places, written)
    warnings = []
    if trusted and not options.trust and (left := left_by_commands(places)):
        trusted = False
        warnings.append(
            f"{', '.join(left)} appeared while a command was writing. Read it, then /trust the folder again."
        )
    if trusted and places.project_config != places.config:
        project_file = places.project_config / "config.toml"
        layers[project_file] = read_toml(project_file)
        if layers[project_file].pop("providers", None):
            warnings.append(f"{project_file}: [providers] is ignored. Only your own config.toml can set a provider.")
    try:
        settings = Settings.model_validate(reduce(merged, layers.values()))
    except ValidationError as error:
        lines = (
            f"{_source(layers, fault['loc'])}: {line}{_hint(fault['type'], fault['loc'])}"
            for fault, line in zip(error.errors(), faults(error), strict=True)
        )
        raise UsageError("\n".join(lines)) from None
    editors = frozenset(name for name in options.mcp if name not in settings.mcp or settings.mcp[name].only_adds)
    offered = {name: McpServer.model_validate(table) for name, table in options.mcp.items()}
    settings = settings.model_copy(update={"mcp": _servers(offered, settings.mcp)})
    if not all(command.strip() for command in options.checks):
        raise UsageError("--check needs a command.")
    given = {f"check {n}" if n > 1 else "check": CheckSetting(command=one) for n, one in enumerate(options.checks, 1)}
    settings = settings.model_copy(update={"checks": settings.checks | given})
    for key, model in _named_models(settings):
        if problem := model_problem(settings, model):
            raise UsageError(f"{_source(layers, key)}: {'.'.join(key)}: {problem}")
    chosen = (name for name in settings.providers if _source(layers, ("providers", name, "base_url")) != BUILT_IN)
    ignored = () if trusted else own_settings(places)
    return Config(places, settings, trusted, ignored, tuple(warnings), editors, frozenset(chosen))


def model_problem(settings: Settings, model: str) -> str | None:
    provider, _, name = model.partition("/")
    if not name:
        return f"the model {model!r} must be written PROVIDER/MODEL."
    if provider not in settings.providers:
        known = ", ".join(settings.providers)
        return f"no provider is called {provider!r}. Use one of {known}, or add [providers.{provider}] to config.toml."
    return None


def save_choice(places: Places, key: tuple[str, ...], value: object) -> None:
    """Keeps a choice made in the app apart from config.toml. It holds until that key is edited there."""
    choice = {"key": list(key), "value": value}
    if (written := _lookup(read_toml(places.config / "config.toml"), key)) is not None:
        choice["instead_of"] = written
    others = [other for other in _saved(places) if other["key"] != choice["key"]]
    write_toml(_choices_file(places), {"choice": [*others, choice]})


def _servers(offered: dict[str, McpServer], own: dict[str, McpServer]) -> dict[str, McpServer]:
    adding = {name: table for name, table in own.items() if name in offered and table.only_adds}
    return offered | own | {name: offered[name].with_additions(table) for name, table in adding.items()}


def _choices_file(places: Places) -> Path:
    return places.config / "choices.toml"


def _saved(places: Places) -> list[Tree]:
    saved = read_toml(_choices_file(places)).get("choice", [])
    if not all(isinstance(one, dict) and one.get("key") and "value" in one for one in saved):
        raise UsageError(f"{_choices_file(places)} is damaged. Delete it to forget the choices made in the app.")
    return list(saved)


def _choices(places: Places, written: Tree) -> Tree:
    tree: Tree = {}
    for choice in _saved(places):
        if _lookup(written, choice["key"]) == choice.get("instead_of"):
            tree = merged(tree, nested(choice["key"], choice["value"]))
    return tree


def _lookup(tree: Any, key: tuple[str | int, ...]) -> Any:
    return reduce(lambda node, part: node.get(part) if isinstance(node, dict) else None, key, tree)


def _source(layers: dict[Path, Tree], key: tuple[str | int, ...]) -> Path:
    """The topmost file that sets the key, or failing that the table around it."""
    setting = [path for path, tree in layers.items() if _lookup(tree, key) is not None]
    return setting[-1] if setting else _source(layers, key[:-1])


def _hint(kind: str, key: tuple[str | int, ...]) -> str:
    if kind != "extra_forbidden":
        return ""
    schema = Settings.model_json_schema()
    names = {name for table in (schema, *schema["$defs"].values()) for name in table.get("properties", ())}
    if key[-1] in names:
        return "; it belongs in another table, or above the first one"
    near = difflib.get_close_matches(str(key[-1]).lower(), names, 1)
    return f"; did you mean {near[0]}?" if near else ""


def _named_models(settings: Settings) -> list[tuple[tuple[str, ...], str]]:
    named: list[tuple[tuple[str, ...], str | None]] = [(("model",), settings.model)]
    named += [(("delegation", "models"), model) for model in settings.delegation.models]
    named += [(("attempts", "models"), model) for model in settings.attempts.models]
    for table, routes in (("agents", settings.agents), ("categories", settings.categories)):
        for name, route in routes.items():
            named.append(((table, name, "model"), route.model))
            named += [((table, name, "fallback"), model) for model in route.fallback]
    return [(key, model) for key, model in named if model is not None]
