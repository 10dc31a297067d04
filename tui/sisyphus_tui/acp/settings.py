"""Permissions, model and preset, as the protocol's modes and config options."""

from collections.abc import Mapping

from acp import schema
from sisyphus_agents.protocol import commands as cmd
from sisyphus_agents.protocol.errors import Refusal
from sisyphus_agents.protocol.records import Choice, Mode
from sisyphus_tui.state.view import View

Option = schema.SessionConfigOptionSelect | schema.SessionConfigOptionBoolean
_MODES: dict[Mode, str] = {
    "read-only": "Changes nothing",
    "ask": "Asks before each change",
    "workspace": "Changes this project freely, and asks for the rest",
    "full": "No sandbox, and next to no asking",
}


def modes(view: View) -> schema.SessionModeState:
    assert view.configured  # every opening logs it
    available = [schema.SessionMode(id=mode, name=mode, description=meaning) for mode, meaning in _MODES.items()]
    return schema.SessionModeState(current_mode_id=view.configured.permissions, available_modes=available)


def options(listings: Mapping[str, list[Choice]], view: View) -> list[Option]:
    now = view.configured
    assert now
    presets = [one for one in listings["presets"] if not view.turn or one.name == now.preset]  # a turn fixes it
    models = listings["models"]
    if all(one.name != now.model for one in models):
        models = [Choice(now.model), *models]
    return [
        _select("mode", "Permissions", now.permissions, [Choice(*pair) for pair in _MODES.items()]),
        _select("model", "Model", now.model, models),
        _select("preset", "Preset", now.preset, presets),
    ]


def command(option: str, value: str) -> cmd.Command:
    match option:
        case "mode":
            if not (mode := next((mode for mode in _MODES if mode == value), None)):
                raise Refusal(f"There is no mode {value!r}. Use one of {', '.join(_MODES)}.")
            return cmd.SetPermissions(mode)
        case "model":
            return cmd.SetModel(value)
        case "preset":
            return cmd.SetPreset(value)
    raise Refusal(f"There is no option {option!r}. Use mode, model or preset.")


def _select(id: str, name: str, current: str, choices: list[Choice]) -> Option:
    rows = [
        schema.SessionConfigSelectOption(value=one.name, name=one.name, description=one.description or None)
        for one in choices
    ]
    category = None if id == "preset" else id
    return schema.SessionConfigOptionSelect(id=id, name=name, category=category, current_value=current, options=rows)
