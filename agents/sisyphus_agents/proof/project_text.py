"""What the project's source files mention, changed or not. Nothing is read until it is asked for."""

import re
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path, PurePosixPath

from sisyphus_agents import languages
from sisyphus_agents.project.files import content_of, decoded, files_under, is_test

# Languages that have no module in `languages/`.
OTHER_CODE = re.compile(r"\.(kts?|scala|groovy|swift|m|dart|exs?|erl|lua|hs|zig|vue|svelte|pl|pm|clj|ml|r|jl|fs)$")
_MOST_FILES = 20_000
_WORD = re.compile(r"\w+")
_FILE_NAME = re.compile(r"[\w.-]+")
# A function's heading, with a keyword or as C and Java write it. Parsing a whole project would take too long.
_DEFINITION = re.compile(
    r"\b(?:def|fn|func|function|class|struct) +(?:self\.|\([^()\n]*\) *)?(\w+)"
    r"|\b(\w+)(?:\([^;(){}]*\)\s*\{| *= *(?:async *)?(?:function\b|\([^()\n]*\) *=>))"
)


class ProjectText:
    def __init__(self, root: Path) -> None:
        self._root = root

    @cached_property
    def product_words(self) -> frozenset[str]:
        """The words and file names in the product's code."""
        return self._words_in(path for path in self._sources if not is_test(path))

    @cached_property
    def test_words(self) -> frozenset[str]:
        return self._words_in(filter(is_test, self._sources))

    @cached_property
    def defined_names(self) -> frozenset[str]:
        """The names of the product's functions and classes."""
        texts = [text for path, text in self._sources.items() if not is_test(path)]
        return frozenset(match[1] or match[2] for text in texts for match in _DEFINITION.finditer(text))

    @cached_property
    def file_stems(self) -> frozenset[str]:
        """The names of the source files, tests too, without their folders and endings."""
        return frozenset(PurePosixPath(path).stem for path in self._sources)

    def files_with(self, text: str) -> list[str]:
        """Return the source files that hold this text, tests first."""
        found = [path for path, content in self._sources.items() if text in content]
        return sorted(found, key=lambda path: not is_test(path))

    @cached_property
    def _sources(self) -> dict[str, str]:
        paths = [path for path in files_under(self._root) if languages.language_of(path) or OTHER_CODE.search(path)]
        return {path: decoded(content_of(self._root / path)) for path in paths[:_MOST_FILES]}

    def _words_in(self, paths: Iterable[str]) -> frozenset[str]:
        names: set[str] = set()
        for path in paths:
            names.update(_FILE_NAME.findall(self._sources[path]))
        return frozenset(names.union(_WORD.findall(" ".join(names))))
