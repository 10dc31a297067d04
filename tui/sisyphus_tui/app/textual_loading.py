"""Loads Textual without two costly parts that the app never uses: its command palette, and asyncio's TLS."""

import importlib
import sys
from types import ModuleType

# Textual takes these at import, and uses them only to open its palette.
_PALETTE_NAMES = ("CommandListItem", "CommandPalette", "DiscoveryHit", "Hit", "Hits", "Provider", "SimpleProvider")


def load_textual() -> None:
    """Both can be imported afterwards. HTTPS still works, since anyio does its own TLS."""
    palette = ModuleType("textual.command")
    vars(palette).update(dict.fromkeys(_PALETTE_NAMES, object))
    # None makes an import fail, which asyncio allows for.
    stand_ins = {name: one for name, one in (("textual.command", palette), ("ssl", None)) if name not in sys.modules}
    sys.modules.update(stand_ins)  # type: ignore[arg-type]
    try:
        importlib.import_module("textual.app")
    finally:
        for name in stand_ins:
            del sys.modules[name]
