"""Finds and reads the JSON files that users wrote for Claude Code."""

import json
import os
from pathlib import Path
from typing import Any

from sisyphus_agents.config.files import read_text
from sisyphus_agents.config.layers import Config
from sisyphus_agents.config.places import claude_home
from sisyphus_agents.protocol.errors import UsageError


def settings_files(config: Config, *, untrusted_too: bool = False) -> list[Path]:
    """Those that apply, the weakest first."""
    paths = [claude_home() / "settings.json"]
    if config.trusted or untrusted_too:
        paths += [config.places.root / ".claude" / name for name in ("settings.json", "settings.local.json")]
    return list({os.path.realpath(path): path for path in paths}.values())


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
