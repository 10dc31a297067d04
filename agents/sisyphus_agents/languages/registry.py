"""Which language a file is in."""

import importlib
import os

from sisyphus_agents.languages.language import Language

# Each is a module of `grammars/` that defines LANGUAGE.
_SUFFIXES = {
    "python": ".py .pyi .pyw",
}
_MODULES = {suffix: module for module, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}


def language_of(path: str) -> Language | None:
    """Return the language that a file's name says it is in. Its grammar is not loaded until a file is read."""
    module = _MODULES.get(os.path.splitext(path)[1].lower())
    if module is None:
        return None
    language: Language = importlib.import_module(f"sisyphus_agents.languages.grammars.{module}").LANGUAGE
    return language
