"""Reads source code with tree-sitter: bytes go in, typed values come out, and no process is started.

    source = languages.read("calc.py", data)     # a Source, an Unreadable, or None if it is not code that we know
    source.functions, source.tests, source.suppressions, source.swallowed_errors, source.syntax_errors
    languages.compare(old, new)                  # which functions and statements changed
    languages.crashing(source, functions)        # the same file, in which those functions crash

To add a language, write a subclass of `Language` in a module of `grammars/`, and list it in `registry.py`.
"""

from sisyphus_agents.languages.changes import compare, new_syntax_error
from sisyphus_agents.languages.language import Language
from sisyphus_agents.languages.model import (
    Ability,
    Changes,
    Function,
    FunctionChange,
    Limit,
    Obstacle,
    Rewrite,
    Silenced,
    Suppression,
    SwallowedError,
    Test,
    TestState,
    Unreadable,
    Weakening,
)
from sisyphus_agents.languages.registry import language_of
from sisyphus_agents.languages.rewriting import crashing, returning_nothing, with_tests_of, without_suppressions
from sisyphus_agents.languages.source import LARGEST_FILE, Source, read
from sisyphus_agents.languages.strength import accepts_an_empty_result, accepts_any_value, checks_less
from sisyphus_agents.languages.wording import incidental_words, only_rewords

__all__ = [
    "LARGEST_FILE",
    "Ability",
    "Changes",
    "Function",
    "FunctionChange",
    "Language",
    "Limit",
    "Obstacle",
    "Rewrite",
    "Silenced",
    "Source",
    "Suppression",
    "SwallowedError",
    "Test",
    "TestState",
    "Unreadable",
    "Weakening",
    "accepts_an_empty_result",
    "accepts_any_value",
    "checks_less",
    "compare",
    "crashing",
    "incidental_words",
    "language_of",
    "new_syntax_error",
    "only_rewords",
    "read",
    "returning_nothing",
    "with_tests_of",
    "without_suppressions",
]
