"""Finds and reads the JSON files that users wrote for Claude Code."""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from sisyphus_agents.config.files import read_text
from sisyphus_agents.config.places import claude_home
from sisyphus_agents.protocol.data import Data
from sisyphus_agents.protocol.errors import UsageError

_RULE = re.compile(r"(?P<tool>[\w*.-]+) *(?:\((?P<scope>.*)\))?", re.DOTALL)


class DenyRules(Data, frozen=True):
    """The scopes of the `Read(...)` and `Edit(...)` rules under `permissions.deny`."""

    read: tuple[str, ...] = ()
    edit: tuple[str, ...] = ()


def settings_files(root: Path, *, with_project: bool) -> list[Path]:
    """Return the user's settings file and, if asked, the project's. The weakest comes first."""
    paths = [claude_home() / "settings.json"]
    if with_project:
        paths += [root / ".claude" / name for name in ("settings.json", "settings.local.json")]
    return list({os.path.realpath(path): path for path in paths}.values())


def split_rule(text: str) -> tuple[str, str]:
    """Return a rule's tool and its scope, which is empty for the whole tool. Raises ValueError."""
    found = _RULE.fullmatch(text.strip())
    if not found:
        raise ValueError(f"{text!r} must be written Tool or Tool(scope)")
    scope = (found["scope"] or "").strip()
    return found["tool"], "" if scope == "*" else scope


def read_deny_rules(root: Path) -> DenyRules:
    """Read the rules that deny files. A rule only takes away, so a project's rules need no trust."""
    rules = [rule for path in settings_files(root, with_project=True) for rule in _deny_rules_in(path)]
    return DenyRules(
        read=tuple(scope for tool, scope in rules if scope and tool.lower() == "read"),
        edit=tuple(scope for tool, scope in rules if scope and tool.lower() == "edit"),
    )


def _deny_rules_in(path: Path) -> Iterator[tuple[str, str]]:
    """Yield the sound rules of one file. The hooks feature tells the user of the faulty ones."""
    try:
        permissions = read_json(path).get("permissions")
    except UsageError:
        return
    written = permissions.get("deny") if isinstance(permissions, dict) else None
    for text in written if isinstance(written, list) else ():
        try:
            yield split_rule(str(text))
        except ValueError:
            continue


def read_json(path: Path) -> dict[str, Any]:
    """Empty where there is no such file."""
    try:
        found = json.loads((read_text(path).rstrip() if os.path.isfile(path) else "") or "{}")
    except json.JSONDecodeError as error:
        raise UsageError(
            f"{path} is not valid JSON: {error.msg} (line {error.lineno}, column {error.colno})."
        ) from None
    except (RecursionError, ValueError):
        raise UsageError(f"{path} holds JSON that is too deep or too large to read.") from None
    if not isinstance(found, dict):
        raise UsageError(f"{path} must hold one JSON object, between braces.")
    return found
