"""Adds the proof to another agent's hooks, and takes it out again. Each function raises UsageError."""

import json
import os
import shlex
import shutil
import sys
from pathlib import Path
from typing import Any

from sisyphus_agents.config import json_text
from sisyphus_agents.config.claude_settings import read_json
from sisyphus_agents.config.files import write_atomically
from sisyphus_agents.config.json_text import JsonPath
from sisyphus_agents.config.other_agents import OtherAgent, is_our_hook
from sisyphus_agents.config.places import Places
from sisyphus_agents.protocol.errors import UsageError

_SNAPSHOT_SECONDS = 300
_PROOF_SECONDS = 3600  # each check has a shorter limit of its own
_UNCHANGED = "Nothing was changed: mend that, and run this again."


def install(agent: OtherAgent, places: Places, *, in_project: bool, review: bool) -> list[str]:
    """Return what to tell the user."""
    if in_project and not os.path.exists(places.root / ".git"):
        raise UsageError("This is not a git repository. Run this in the project, or leave --project out.")
    path = agent.hooks_file(places.root if in_project else None)
    before = _read(path)
    handlers = _handlers(_command(agent, in_project=in_project, review=review))
    if _our_handlers(before) == list(handlers.items()):
        return [f"The proof is in {path} already.", *_cautions(before)]
    text = _without_ours(before)
    for event, handler in handlers.items():
        text = _with_handler(text, event, handler, path)
    _write(path, text)
    news = [f"Added the proof to {path}.", agent.last_step, *_cautions(text)]
    if in_project and not shutil.which("sisyphus"):
        news.append("A project's hook does nothing until `sisyphus` is on your PATH.")
    return news


def uninstall(agent: OtherAgent, places: Places, *, in_project: bool) -> list[str]:
    """Return what to tell the user."""
    own, projects = agent.hooks_file(), agent.hooks_file(places.root)
    path = projects if in_project else own
    before = _read(path)
    if (text := _without_ours(before)) != before:
        _write(path, text)
        news = [f"Took the proof out of {path}."]
    else:
        news = [f"The proof is not in {path}."]
    if not in_project and projects != own and is_installed(projects):
        news.append(f"It is still in {projects}. Add --project to take it out there.")
    return news


def is_installed(path: Path) -> bool:
    try:
        return bool(_our_handlers(_read(path)))
    except UsageError:
        return False


def _command(agent: OtherAgent, *, in_project: bool, review: bool) -> str:
    """Exit code 2 would block the agent, and any program gives it for bad usage, so each failure becomes 1."""
    arguments = f"hook run {agent.name}{' --review' if review else ''} || exit 1"
    if in_project:  # the file is shared, also with people who have not installed this program
        return f"! command -v sisyphus >/dev/null || sisyphus {arguments}"
    # An editor may start the agent with another PATH. Without -P, Python would import the project's files.
    return f"{shlex.quote(sys.executable)} -P -m sisyphus_tui {arguments}"


def _handlers(command: str) -> dict[str, dict[str, Any]]:
    handler = {"type": "command", "command": command}
    return {
        "UserPromptSubmit": handler | {"timeout": _SNAPSHOT_SECONDS},
        "Stop": handler | {"timeout": _PROOF_SECONDS, "statusMessage": "Proving the change"},
    }


def _cautions(text: str) -> list[str]:
    cautions = []
    if _parse(text).get("disableAllHooks") is True:
        cautions.append("No hook runs while that file sets `disableAllHooks`.")
    if any(path[1] == "Stop" and "sisyphus check" in str(handler) for path, handler in _all_handlers(text)):
        cautions.append("Remove your own Stop hook with `sisyphus check` from that file, or the checks run twice.")
    return cautions


def _with_handler(text: str, event: str, handler: dict[str, Any], file: Path) -> str:
    group = {"hooks": [handler]}
    settings = _parse(text)
    if "hooks" not in settings:
        return json_text.appended(text, (), {event: [group]}, key="hooks")
    if not isinstance(events := settings["hooks"], dict):
        raise UsageError(f"{file}: hooks must be an object. {_UNCHANGED}")
    if event not in events:
        return json_text.appended(text, ("hooks",), [group], key=event)
    if not isinstance(events[event], list):
        raise UsageError(f"{file}: hooks.{event} must be a list. {_UNCHANGED}")
    return json_text.appended(text, ("hooks", event), group)


def _without_ours(text: str) -> str:
    while path := next((path for path, handler in _all_handlers(text) if is_our_hook(handler)), None):
        text = json_text.without(text, _outermost_with_only(path, _parse(text)))
    return text


def _outermost_with_only(handler: JsonPath, settings: dict[str, Any]) -> JsonPath:
    """Return the path of a handler, or of the largest part of the settings that holds no other."""
    _, event, group, _, _ = handler
    events = settings["hooks"]
    if len(events[event][group]["hooks"]) > 1:
        return handler
    if len(events[event]) > 1:
        return "hooks", event, group
    return ("hooks", event) if len(events) > 1 else ("hooks",)


def _our_handlers(text: str) -> list[tuple[str | int, object]]:
    """Return each with its event, in the order in which they are installed."""
    ours = [(path[1], handler) for path, handler in _all_handlers(text) if is_our_hook(handler)]
    return sorted(ours, key=lambda pair: pair[0] == "Stop")


def _all_handlers(text: str) -> list[tuple[JsonPath, object]]:
    """Return each with its path. What has another shape than a hook's is passed over."""
    handlers: list[tuple[JsonPath, object]] = []
    events = _parse(text).get("hooks")
    for event, groups in events.items() if isinstance(events, dict) else ():
        for number, group in enumerate(_as_list(groups)):
            listed = _as_list(group.get("hooks")) if isinstance(group, dict) else []
            handlers += [(("hooks", event, number, "hooks", place), each) for place, each in enumerate(listed)]
    return handlers


def _as_list(value: object) -> list[object]:
    return value if isinstance(value, list) else []


def _parse(text: str) -> dict[str, Any]:
    return dict(json.loads(text.removeprefix("\ufeff")))


def _read(path: Path) -> str:
    """Return a valid settings file with its own line endings and BOM, or an empty one where there is none."""
    try:
        read_json(path)
    except UsageError as error:
        raise UsageError(f"{error} {_UNCHANGED}") from None
    text = path.read_bytes().decode() if os.path.isfile(path) else ""
    return text if "{" in text else "{}\n"


def _write(path: Path, text: str) -> None:
    if os.path.exists(path) and not os.access(path, os.W_OK):
        raise UsageError(f"{path} is read-only. {_UNCHANGED}")
    try:
        write_atomically(path, text.encode())
    except OSError as error:
        raise UsageError(f"{path} cannot be written: {error.strerror}. {_UNCHANGED}") from None
