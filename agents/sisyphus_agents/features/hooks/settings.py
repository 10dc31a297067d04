"""The hooks and permission rules of Claude Code's settings files. A faulty entry costs only itself, and is named."""

import re
import shlex
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from sisyphus_agents.config.claude_settings import read_json, settings_files
from sisyphus_agents.config.files import faults
from sisyphus_agents.config.layers import Config
from sisyphus_agents.config.other_agents import is_our_hook
from sisyphus_agents.features.hooks.rules import Rule
from sisyphus_agents.protocol.data import Data
from sisyphus_agents.protocol.errors import UsageError

EVENTS = (
    *("PreToolUse", "PermissionRequest", "PostToolUse", "PostToolUseFailure"),
    *("UserPromptSubmit", "SubagentStart", "Stop", "SubagentStop"),
    *("SessionStart", "SessionEnd", "PreCompact", "PostCompact", "Notification", "StopFailure"),
)
_ENDING_SECONDS = 5.0  # the user is waiting for the program to end


class _Entry(BaseModel):
    model_config = ConfigDict(defer_build=True)

    command: str = Field(min_length=1)
    args: list[str] | None = None  # with these, the command is a program and no shell reads it
    timeout: float = Field(default=600, gt=0)
    condition: str = Field(default="", alias="if")
    background: bool = Field(default=False, alias="async")


class Hook(Data, frozen=True):
    event: str
    matcher: re.Pattern[str]
    command: str
    timeout: float
    condition: Rule | None
    background: bool


@dataclass
class Guards:
    hooks: list[Hook] = field(default_factory=list)
    deny: list[Rule] = field(default_factory=list)
    ask: list[Rule] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    unsupported: list[str] = field(default_factory=list)


def load(config: Config) -> Guards:
    guards, disabled = Guards(), False
    trusted_files = settings_files(config.places.root, with_project=config.trusted)
    for path in settings_files(config.places.root, with_project=True):
        try:
            settings = read_json(path)
        except UsageError as error:
            guards.faults.append(f"{error} Its hooks and rules do not apply until you mend it.")
            continue
        if path not in trusted_files:  # a rule only takes away, so it needs no trust
            settings = {"permissions": settings.get("permissions")}
        disabled = settings.get("disableAllHooks", disabled) is True
        _File(path, config.places.root, guards).read(settings)
    if disabled:
        guards.hooks, guards.unsupported = [], []
    return guards


class _File:
    def __init__(self, path: Path, root: Path, guards: Guards) -> None:
        self._path, self._root, self._guards = path, root, guards
        self._skipped: list[str] = []

    def read(self, settings: dict[str, Any]) -> None:
        permissions = self._part(settings, "permissions", dict, "")
        for key, rules in (("deny", self._guards.deny), ("ask", self._guards.ask)):
            for text in self._part(permissions, key, list, "permissions."):
                try:
                    rules.append(Rule.parse(str(text)))
                except ValueError as error:
                    self._fault(f"permissions.{key}: {error}")
        events = self._part(settings, "hooks", dict, "")
        for event in events:
            for number, group in enumerate(self._part(events, event, list, "hooks.")):
                if event in EVENTS:
                    self._group(event, group, f"hooks.{event}[{number}]")
                else:
                    self._skipped.append(event)
        if self._skipped:
            names = ", ".join(dict.fromkeys(self._skipped))
            self._guards.unsupported.append(f"{self._path}: these hooks are not supported, and do not run: {names}.")

    def _group(self, event: str, group: object, where: str) -> None:
        if not (isinstance(group, dict) and "hooks" in group):
            self._fault(f'{where}: must be an object with a "hooks" list')
            return
        for number, given in enumerate(self._part(group, "hooks", list, f"{where}.")):
            if is_our_hook(given):  # a session proves its own change
                continue
            if isinstance(given, dict) and given.get("type", "command") != "command":
                self._skipped.append(f"{event} of type {given['type']}")
                continue
            try:
                self._guards.hooks.append(self._hook(event, group.get("matcher") or "*", _Entry.model_validate(given)))
            except ValidationError as error:
                self._fault(f"{where}.hooks[{number}]: {'; '.join(faults(error))}")
            except re.error as error:
                self._fault(f"{where}.matcher: not a regular expression ({error})")
            except ValueError as error:
                self._fault(f"{where}: {error}")

    def _hook(self, event: str, matcher: object, entry: _Entry) -> Hook:
        """Turn one entry of a settings file into a hook. Raises ValueError or re.error for a faulty one."""
        pattern = _pattern_of(event, matcher)
        command = entry.command
        if entry.args is not None:
            words = (word.replace("${CLAUDE_PROJECT_DIR}", str(self._root)) for word in (command, *entry.args))
            command = shlex.join(words)
        condition = Rule.parse(entry.condition) if entry.condition else None
        ending = event == "SessionEnd"  # after which nothing can run in the background
        timeout = _ENDING_SECONDS if ending and "timeout" not in entry.model_fields_set else entry.timeout
        return Hook(event, re.compile(pattern), command, timeout, condition, entry.background and not ending)

    def _part(self, table: dict[str, Any], key: str, kind: type, where: str) -> Any:
        if isinstance(value := table.get(key) or kind(), kind):
            return value
        self._fault(f"{where}{key}: must be {'a list' if kind is list else 'an object'}")
        return kind()

    def _fault(self, text: str) -> None:
        self._guards.faults.append(f"{self._path}: {text}. That entry does not apply until you mend it.")


def _pattern_of(event: str, matcher: object) -> str:
    """Return a matcher as a regular expression. It is one already, unless it is a list of whole names."""
    if not isinstance(matcher, str):
        raise ValueError('the matcher must be text, such as "Edit|Write"')
    if matcher == "*" or event in ("UserPromptSubmit", "Stop"):
        return ""
    if re.fullmatch(r"[\w |,-]+", matcher):
        names = [name.strip() for name in re.split("[|,]", matcher)]
        return f"(?i)^(?:{'|'.join(names)})$"
    if re.fullmatch(r"[A-Z]\w+\([^|]*[ :*][^|]*\)", matcher):  # a rule, such as Bash(git push *)
        raise ValueError(f'the matcher takes only tool names. Give {matcher} as the hook\'s "if"')
    return matcher
