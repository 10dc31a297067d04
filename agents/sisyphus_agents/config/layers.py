"""Checks the merged settings, and names the file of each fault."""

import difflib
from pathlib import Path

from msgspec import field
from pydantic import ValidationError

from sisyphus_agents.config.allowed_ports import read_ports
from sisyphus_agents.config.claude_settings import DenyRules, read_deny_rules
from sisyphus_agents.config.deferring_mask import DeferringMask
from sisyphus_agents.config.files import faults
from sisyphus_agents.config.guests import GUEST, guest_name, is_guest
from sisyphus_agents.config.options import Options
from sisyphus_agents.config.places import Places
from sisyphus_agents.config.schema import CheckSetting, McpServer, Settings
from sisyphus_agents.config.sources import BUILT_IN, Sources, read_sources
from sisyphus_agents.protocol.data import Data
from sisyphus_agents.protocol.errors import UsageError


class Config(Data, frozen=True):
    places: Places
    settings: Settings
    trusted: bool
    ignored: tuple[str, ...] = ()  # the project's own settings, while it is not trusted
    warnings: tuple[str, ...] = ()
    editors_servers: frozenset[str] = frozenset()  # the MCP servers of `settings` that an editor defined
    addressed: frozenset[str] = frozenset()  # the providers whose base_url the user chose
    deny_rules: DenyRules = field(default_factory=DenyRules)
    # `mask.add(value)` keeps a secret out of tool results and the log
    mask: DeferringMask = field(default_factory=DeferringMask)
    # The keys that providers have used, which no command gets under any name.
    keys_in_use: set[str] = field(default_factory=set)
    folders: list[Path] = field(default_factory=list)  # those that the user has added to the workspace

    def added_to(self, root: Path) -> tuple[Path, ...]:
        """An isolated lane has none, since they are not in its copy."""
        return tuple(self.folders) if root == self.places.root else ()


def load(options: Options) -> Config:
    """Read every layer of the config, and add what the options bring. Raises UsageError, naming the faulty file."""
    sources = read_sources(options)
    settings = _validated(sources)
    settings.sandbox.ports += read_ports(sources.places)
    editors = frozenset(name for name in options.mcp if name not in settings.mcp or settings.mcp[name].only_adds)
    offered = {name: McpServer.model_validate(table) for name, table in options.mcp.items()}
    checks = settings.checks | _given_checks(options)
    settings = settings.model_copy(update={"mcp": _servers(offered, settings.mcp), "checks": checks})
    _require_sound_models(settings, sources)
    addressed = (name for name in settings.providers if sources.file_of(("providers", name, "base_url")) != BUILT_IN)
    return Config(
        places=sources.places,
        settings=settings,
        trusted=sources.trusted,
        ignored=sources.ignored,
        warnings=sources.warnings,
        editors_servers=editors,
        addressed=frozenset(addressed),
        deny_rules=read_deny_rules(sources.places.root),
    )


def _validated(sources: Sources) -> Settings:
    try:
        return Settings.model_validate(sources.values)
    except ValidationError as error:
        lines = (
            f"{sources.file_of(fault['loc'])}: {line}{_hint(fault['type'], fault['loc'])}"
            for fault, line in zip(error.errors(), faults(error), strict=True)
        )
        raise UsageError("\n".join(lines)) from None


def _given_checks(options: Options) -> dict[str, CheckSetting]:
    """Return the commands of `--check`, named "check", "check 2" and so on."""
    checks = {}
    for number, command in enumerate(options.checks, 1):
        if not command.strip():
            raise UsageError("--check needs a command.")
        checks[f"check {number}" if number > 1 else "check"] = CheckSetting(command=command)
    return checks


def _require_sound_models(settings: Settings, sources: Sources) -> None:
    if GUEST in settings.providers:
        file = sources.file_of(("providers", GUEST))
        raise UsageError(f"{file}: [providers.{GUEST}] needs another name, since {GUEST}/NAME stands for a guest.")
    for key, model in _named_models(settings):
        if problem := model_problem(settings, model):
            raise UsageError(f"{sources.file_of(key)}: {'.'.join(key)}: {problem}")


def model_problem(settings: Settings, model: str) -> str | None:
    provider, _, name = model.partition("/")
    if not name:
        return f"the model {model!r} must be written PROVIDER/MODEL."
    if is_guest(model):
        return _guest_problem(settings, guest_name(model))
    if provider not in settings.providers:
        known = ", ".join(settings.providers)
        return f"no provider is called {provider!r}. Use one of {known}, or add [providers.{provider}] to config.toml."
    return None


def _guest_problem(settings: Settings, name: str) -> str | None:
    if name in settings.guests:
        return None
    known = ", ".join(settings.guests)
    return f"no guest is called {name!r}. Use one of {known}, or add [guests.{name}] to config.toml."


def _servers(offered: dict[str, McpServer], own: dict[str, McpServer]) -> dict[str, McpServer]:
    adding = {name: table for name, table in own.items() if name in offered and table.only_adds}
    return offered | own | {name: offered[name].with_additions(table) for name, table in adding.items()}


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
