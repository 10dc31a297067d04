"""Checks the set-up without a paid request, and says how to mend what it finds."""

import asyncio
import difflib
import shutil
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Literal

from sisyphus_agents.catalog.catalog import Catalog
from sisyphus_agents.catalog.claude_unused import unused
from sisyphus_agents.config.guests import GUEST
from sisyphus_agents.config.layers import Config, load, model_problem
from sisyphus_agents.config.options import Options
from sisyphus_agents.config.other_agents import OTHER_AGENTS
from sisyphus_agents.engine import worktrees
from sisyphus_agents.engine.guest_trials import try_guests
from sisyphus_agents.engine.hook.install import is_installed
from sisyphus_agents.engine.opening import check_writable
from sisyphus_agents.features.hooks import settings as hook_settings
from sisyphus_agents.features.lsp import servers as language_servers
from sisyphus_agents.features.mcp import definitions
from sisyphus_agents.git.repository import NotARepository, Repository
from sisyphus_agents.git.run import GitError
from sisyphus_agents.loop.instructions import Instructions
from sisyphus_agents.protocol.data import Data
from sisyphus_agents.protocol.errors import UsageError
from sisyphus_agents.protocol.text import count
from sisyphus_agents.providers.base import ProviderError
from sisyphus_agents.providers.clients import NO_LIST
from sisyphus_agents.providers.models import Models
from sisyphus_agents.workspace.secrets import Secrets
from sisyphus_agents.workspace.shell import Shell

Level = Literal["ok", "note", "fault"]  # work can go on despite a note
_NO_LIST = ("(HTTP 404)", "(HTTP 405)", "(HTTP 501)", NO_LIST)


class Diagnosis(Data, frozen=True):
    level: Level
    topic: str
    text: str


async def examine(options: Options) -> AsyncIterator[Diagnosis]:
    """The quick findings come first, while providers and servers are being reached."""
    try:
        config = load(options)
    except UsageError as error:
        yield Diagnosis("fault", "config", f"{error}\nMend that and run this again: most other checks need the config.")
        for finding in _programs():
            yield finding
        return
    catalog, shell, models = Catalog.load(config), Shell(config, Secrets(config), config.places.root), Models(config)
    checks = (
        _sandbox(shell),
        _models(config, catalog, options, models, shell),
        _mcp(config, shell),
        _worktrees(config),
    )
    slow = [asyncio.create_task(check) for check in checks]
    try:
        programs = [*_programs(), *_repository(config.places.root)]
        for finding in (*_config(config), *programs, *_agents(config, catalog, options), *_hooks(config)):
            yield finding
        for finding in _instructions(config, catalog):
            yield finding
        for found, text in language_servers.report(config):
            yield Diagnosis("ok" if found else "note", "lsp", text)
        for task in slow:
            for finding in await task:
                yield finding
    finally:
        for task in slow:
            task.cancel()
        await asyncio.wait(slow)
        await asyncio.gather(shell.close(), models.close())


def _config(config: Config) -> list[Diagnosis]:
    places, path = config.places, config.places.config / "config.toml"
    findings = [Diagnosis("ok", "config", str(path) if path.exists() else f"the defaults, as there is no {path}")]
    findings += [Diagnosis("note", "config", warning) for warning in config.warnings]
    try:
        check_writable(places.sessions)
        findings.append(Diagnosis("ok", "home", f"{places.data} is writable"))
    except UsageError as error:
        findings.append(Diagnosis("fault", "home", str(error)))
    if config.ignored:
        ignored = f"This folder is not trusted, so these are neither used nor checked: {', '.join(config.ignored)}."
        return [*findings, Diagnosis("note", "trust", f"{ignored} Trust it in the app, or pass --trust.")]
    state = "is trusted" if config.trusted else "has no settings that need trust"
    return [*findings, Diagnosis("ok", "trust", f"{places.root} {state}")]


def _repository(root: Path) -> list[Diagnosis]:
    """Give git's reason if it refuses the project's repository, as it does one that another user owns."""
    try:
        if shutil.which("git"):
            Repository(root).head()
    except NotARepository:
        pass
    except GitError as error:
        return [Diagnosis("fault", "git", f"The repository cannot be read: {error}.")]
    return []


def _programs() -> list[Diagnosis]:
    git, rg = shutil.which("git"), shutil.which("rg")
    no_git = "Not found, so there is no git panel, and what a command changes cannot be undone. Install git."
    no_rg = f"Not found, so search {'is slower' if git else 'does not work'}. Install ripgrep."
    return [
        Diagnosis("ok" if git else "note", "git", git or no_git),
        Diagnosis("ok" if rg else "note" if git else "fault", "rg", rg or no_rg),
    ]


def _agents(config: Config, catalog: Catalog, options: Options) -> list[Diagnosis]:
    problems = list(catalog.problems)
    try:
        catalog.preset(options.preset or config.settings.preset)
    except UsageError as error:
        problems.append(str(error))
    held = [count(len(catalog.agents), "agent"), count(len(catalog.skills), "skill")]
    findings = [Diagnosis("ok", "agents", ", ".join([*held, count(len(catalog.commands), "command")]))]
    findings += [Diagnosis("fault", "agents", problem) for problem in dict.fromkeys(problems)]
    strays = [name for name in config.settings.agents if name not in catalog.agents]
    return findings + [
        Diagnosis("note", "agents", f"[agents.{name}] names no agent. Rename or drop it.") for name in strays
    ]


def _hooks(config: Config) -> list[Diagnosis]:
    guards = hook_settings.load(config)
    held = f"{count(len(guards.hooks), 'hook')} and {count(len(guards.deny + guards.ask), 'permission rule')}"
    findings = [Diagnosis("ok", "hooks", f"{held}, from Claude Code's settings")]
    for agent in OTHER_AGENTS.values():
        for path in filter(is_installed, dict.fromkeys([agent.hooks_file(), agent.hooks_file(config.places.root)])):
            findings.append(Diagnosis("ok", "hooks", f"{agent.title}'s changes are proved, through {path}"))
    findings += [Diagnosis("fault", "hooks", text) for text in guards.faults]
    return findings + [Diagnosis("note", "hooks", text) for text in guards.unsupported]


def _instructions(config: Config, catalog: Catalog) -> list[Diagnosis]:
    finder = Instructions(config, Secrets(config), config.places.root)
    sent = ", ".join(str(one.path) for one in finder.applying(config.places.cwd))
    findings = [Diagnosis("ok", "rules", sent or "no AGENTS.md or CLAUDE.md")]
    findings += [Diagnosis("fault", "rules", text) for text in dict.fromkeys(finder.faults)]
    passed_over = dict.fromkeys(finder.unused + unused(config, catalog))
    return findings + [Diagnosis("note", "unused", text) for text in passed_over]


async def _worktrees(config: Config) -> list[Diagnosis]:
    number, size = await asyncio.to_thread(worktrees.disk_use, config.places)
    if not number:
        return [Diagnosis("ok", "disk", "no worktrees")]
    shown = f"{size / 10**9:,.1f} GB" if size >= 10**9 else f"{size / 10**6:.1f} MB"
    advice = "On `sisyphus board`, c deletes those whose work is landed or shipped."
    return [Diagnosis("ok", "disk", f"{shown} in {count(number, 'worktree')}, of all projects. {advice}")]


async def _sandbox(shell: Shell) -> list[Diagnosis]:
    if kind := await shell.sandbox():
        return [Diagnosis("ok", "sandbox", kind)]
    return [Diagnosis("note", "sandbox", f"There is none, so commands ask first. {shell.remedy}")]


async def _models(config: Config, catalog: Catalog, options: Options, models: Models, shell: Shell) -> list[Diagnosis]:
    """Check that a model is set, and ask each provider and guest about the models that are named anywhere."""
    settings = config.settings
    findings = []
    preset = (options.preset or settings.preset).strip().lower()
    of_preset = [source.model for source in (settings.agents.get(preset), catalog.agents.get(preset)) if source]
    if not any([options.model, settings.model, *of_preset]):
        advice = 'Run `sisyphus` to choose one, or put model = "PROVIDER/MODEL" in config.toml.'
        findings.append(Diagnosis("fault", "model", f"None is set. {advice}"))
    by_provider: dict[str, list[str]] = {}
    for model in _named_models(config, catalog, options):
        if problem := model_problem(settings, model):
            findings.append(Diagnosis("fault", "model", f"--model: {problem}"))
        else:
            provider, _, name = model.partition("/")
            by_provider.setdefault(provider, []).append(name)
    guests = _guests(config, shell, [f"{GUEST}/{name}" for name in by_provider.pop(GUEST, [])])
    providers = (_provider(models, provider, names) for provider, names in by_provider.items())
    for found in await asyncio.gather(*providers, guests):
        findings += found
    return findings


def _named_models(config: Config, catalog: Catalog, options: Options) -> list[str]:
    settings = config.settings
    named = [options.model, settings.model, *settings.delegation.models, *settings.attempts.models]
    named += [agent.model for agent in catalog.agents.values()]
    for route in (*settings.agents.values(), *settings.categories.values()):
        named += [route.model, *route.fallback]
    return list(dict.fromkeys(filter(None, named)))


async def _guests(config: Config, shell: Shell, named: list[str]) -> list[Diagnosis]:
    findings = []
    for trial in await try_guests(config, shell, named):
        level_of_failure: Level = "fault" if trial.is_wanted else "note"
        findings.append(Diagnosis("ok" if trial.works else level_of_failure, "guest", trial.text))
    return findings


async def _provider(models: Models, provider: str, names: list[str]) -> list[Diagnosis]:
    everything = ", ".join(f"{provider}/{name}" for name in names)
    try:
        offered = await models.available(provider)
    except ProviderError as error:
        if any(status in str(error) for status in _NO_LIST):
            return [
                Diagnosis("note", "model", f"{everything}: the server lists no models, so this is unchecked. {error}")
            ]
        return [Diagnosis("fault", "model", f"{everything}: {error}")]
    findings = []
    for name in names:
        if name in offered:
            findings.append(Diagnosis("ok", "model", f"{provider}/{name} is offered"))
        else:  # lists leave out aliases, and a local server may take any name
            near = "".join(f" Did you mean {one}?" for one in difflib.get_close_matches(name, offered, 1))
            text = f"{provider} answers, but does not list {name}. Check the name, unless it is an alias.{near}"
            findings.append(Diagnosis("note", "model", text))
    return findings


async def _mcp(config: Config, shell: Shell) -> list[Diagnosis]:
    found = definitions.load(config)
    findings = [Diagnosis("fault", "mcp", problem) for problem in found.problems]
    findings += [Diagnosis("note", "mcp", warning) for warning in found.warnings]
    if not found.servers:
        return findings or [Diagnosis("ok", "mcp", "no servers")]
    from sisyphus_agents.features.mcp.server import McpServer

    servers = [McpServer(one, shell, config) for one in found.servers.values()]
    try:
        for server in servers:
            await server.settled.wait()
            findings.append(Diagnosis("fault" if server.failure else "ok", "mcp", f"{server.name}: {server.status}"))
    finally:
        await asyncio.gather(*(server.close() for server in servers))
    return findings
