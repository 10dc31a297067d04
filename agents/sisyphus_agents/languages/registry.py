"""Which language a file is in."""

import importlib
import os

from sisyphus_agents.languages.language import Language

# Each is a module of `grammars/` that defines LANGUAGE.
_SUFFIXES = {
    "c": ".c",
    "cpp": ".cc .cpp .cxx .c++ .h .hh .hpp .hxx",
    "csharp": ".cs",
    "go": ".go",
    "java": ".java",
    "javascript": ".js .jsx .cjs .mjs",
    "php": ".php",
    "python": ".py .pyi .pyw",
    "ruby": ".rb .rake",
    "rust": ".rs",
    "shell": ".sh .bash .bats",
    "tsx": ".tsx",
    "typescript": ".ts .cts .mts",
}
_MODULES = {suffix: module for module, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}


def language_of(path: str) -> Language | None:
    """Return the language that a file's name says it is in. Its grammar is not loaded until a file is read."""
    module = _MODULES.get(os.path.splitext(path)[1].lower())
    if module is None:
        return None
    language: Language = importlib.import_module(f"sisyphus_agents.languages.grammars.{module}").LANGUAGE
    return language
