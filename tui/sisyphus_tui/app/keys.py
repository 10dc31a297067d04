"""Declares keys, names them on screen, and checks the user's `[keys]`."""

import difflib
import itertools
from collections.abc import Iterable, Mapping
from typing import Any

from textual.app import App
from textual.binding import Binding, BindingType
from textual.dom import DOMNode
from textual.keys import Keys, format_key

from sisyphus_tui.app.drawing.spans import Span, Spans
from sisyphus_tui.app.textual_private import keymap_of

NAMES = {"escape": "Esc", "pageup": "PgUp", "pagedown": "PgDn", "up": "↑", "down": "↓", "left": "←", "right": "→"}
NAMED = {one.value for one in Keys} | {"space"}
MODIFIERS = {"ctrl", "alt", "shift", "super", "meta"}


def key(id: str, keys: str, action: str, label: str, help: str, *, show: bool = True, early: bool = True) -> Binding:
    """An early key acts before the next one is read, so that text typed right behind it lands where it should."""
    return Binding(keys, action, label, show=show, priority=early, tooltip=help, id=id)


LIST_KEYS: list[BindingType] = [
    key("list.up", "up,k", "move(-1)", "up", "Previous row", show=False),
    key("list.down", "down,j", "move(1)", "down", "Next row", show=False),
    key("list.page_up", "pageup", "page(-1)", "page up", "A page up", show=False),
    key("list.page_down", "pagedown", "page(1)", "page down", "A page down", show=False),
    key("list.first", "home", "move(-1000000)", "first", "First row", show=False),
    key("list.last", "end", "move(1000000)", "last", "Last row", show=False),
]


APPROVE_PLAN = key("plan.approve", "y", "decide('approve')", "approve", "Approve the plan")  # in a panel and a dialog


def with_ids(bindings: Iterable[BindingType]) -> dict[str, Binding]:
    return {binding.id: binding for binding in bindings if isinstance(binding, Binding) and binding.id}


def display(keys: str) -> str:
    """Such as `F2, Ctrl+L`."""
    return ", ".join(_display(one.strip()) for one in keys.split(","))


def _display(name: str) -> str:
    *modifiers, last = name.split("+") if name != "+" else ["+"]
    if last in NAMED:
        last = NAMES.get(last, last.capitalize())
    else:
        last = format_key(last).upper() if modifiers else format_key(last)
    return "+".join([*map(str.capitalize, modifiers), last])


def keys_of(app: App[Any], binding: Binding) -> str:
    """The keys in force, which may be the user's."""
    return keymap_of(app).get(binding.id or "", binding.key)


def first_key(app: App[Any], binding: Binding) -> str:
    return display(keys_of(app, binding).split(",")[0])


def key_name(app: App[Any], owner: DOMNode | type[DOMNode], id: str) -> str:
    """The first key in force for one of the owner's bindings."""
    return first_key(app, with_ids(owner.BINDINGS)[id])


def hint(name: str, words: str, action: str, tone: str = "muted") -> Spans:
    """A key and what it does, to be clicked as well."""
    return Span(name, "primary bold", action), Span(f" {words}", tone, action)


def checked(wanted: Mapping[str, str], known: Iterable[str]) -> tuple[dict[str, str], list[str]]:
    """The sound part of `[keys]`, and a message for each of the others."""
    ids, keymap, faults = list(known), {}, []
    for id, written in wanted.items():
        keys = [one if len(one) == 1 else one.lower() for one in map(str.strip, written.split(","))]
        keys = ["escape" if one == "esc" else one for one in keys]
        if id not in ids:
            near = difflib.get_close_matches(id, ids, 1)
            advice = f'Did you mean "{near[0]}"?' if near else "/help lists them."
            faults.append(f'config.toml: [keys] has no id "{id}". {advice}')
        elif not all(map(_is_key, keys)):
            faults.append(
                f'config.toml: [keys] "{id}": "{written}" is not a key. Write one like "x", "f7" or "ctrl+x".'
            )
        else:
            keymap[id] = ",".join(keys)
    return keymap, faults


def clashes(keymap: Mapping[str, str], group: Mapping[str, Binding]) -> list[str]:
    """A message for each key that the user's `[keys]` takes from another of the same group."""
    keys = {id: set(keymap.get(id, binding.key).split(",")) for id, binding in group.items()}
    defaults = {id: set(binding.key.split(",")) for id, binding in group.items()}
    return [
        f'config.toml: [keys] "{one}" and "{other}" are both on {display(min(both))}. Give one of them another key.'
        for one, other in itertools.combinations(group, 2)
        if (both := keys[one] & keys[other]) and not defaults[one] & defaults[other]
    ]


def _is_key(name: str) -> bool:
    *modifiers, last = name.split("+") if name != "+" else ["+"]
    return (last in NAMED or len(last) == 1 or len(format_key(last)) == 1) and MODIFIERS.issuperset(modifiers)
