"""Loads Textual without its command palette, which the app has off and which costs a tenth of the imports."""

import importlib
import sys
from types import ModuleType

_PALETTE = "textual.command"
# Textual takes these at import, and uses them only to open its palette.
_NAMES = ("CommandListItem", "CommandPalette", "DiscoveryHit", "Hit", "Hits", "Provider", "SimpleProvider")


def load_textual() -> None:
    if _PALETTE in sys.modules:
        return
    sys.modules[_PALETTE] = stand_in = ModuleType(_PALETTE)
    vars(stand_in).update(dict.fromkeys(_NAMES, object))
    try:
        importlib.import_module("textual.app")
    finally:
        del sys.modules[_PALETTE]
