"""One changed file: its two versions, parsed where its language is known."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property

from sisyphus_agents import languages
from sisyphus_agents.languages import Changes, Source, Unreadable
from sisyphus_agents.project.files import decoded
from sisyphus_agents.project.generated import is_generated_source
from sisyphus_agents.proof.findings import Place
from sisyphus_agents.proof.roles import Role

_WORD_OR_SIGN = re.compile(r"\w+|[^\w\s]")
_DEFINITION = re.compile(r"(export|class|const|let|var)\b|[\w$.,\[\] ]+(:[^=]+)?=(?!=)")


@dataclass(eq=False)
class ChangedFile:
    path: str
    old: bytes | None
    new: bytes | None
    role: Role
    is_third_party: bool = False

    @cached_property
    def _parsed(self) -> list[Source | Unreadable | None]:
        return [None if data is None else languages.read(self.path, data) for data in (self.old, self.new)]

    @property
    def old_source(self) -> Source | None:
        parsed = self._parsed[0]
        return parsed if isinstance(parsed, Source) else None

    @property
    def new_source(self) -> Source | None:
        parsed = self._parsed[1]
        return parsed if isinstance(parsed, Source) else None

    @property
    def unreadable(self) -> Unreadable | None:
        parsed = self._parsed[1]
        return parsed if isinstance(parsed, Unreadable) else None

    @cached_property
    def changes(self) -> Changes | None:
        """What changed in it, or None where it is gone or is not code that we can read."""
        return languages.compare(self.old_source, self.new_source) if self.new_source else None

    @property
    def changes_behaviour(self) -> bool:
        """Whether more than comments, annotations, layout and its own tests changed."""
        return self.changes is None or self.changes.changes_behaviour

    @cached_property
    def script_lines(self) -> list[int]:
        """The changed statements outside any function that do more than give something a name."""
        source = self.new_source
        lines = self.changes.outside_lines if self.changes else ()
        return [line for line in lines if source and not _DEFINITION.match(source.tree.line_text(line))]

    @property
    def changes_test_parts(self) -> bool:
        """Whether it is the product's, and the doctests or test modules in it changed."""
        if self.role is not Role.CODE:
            return False
        if self.changes:
            return self.changes.changes_test_parts
        return bool(self.old_source and self.old_source.test_parts)

    @cached_property
    def is_written_by_hand(self) -> bool:
        # The old version decides, so that a new header cannot exempt a file.
        source = self.old_source or self.new_source
        return not (self.is_third_party or is_generated_source(self.path) or (source and source.is_generated))

    @cached_property
    def place(self) -> Place:
        """Its first line that differs, as it is now or else as it was."""
        old_lines = decoded(self.old).splitlines()
        new_lines = decoded(self.new).splitlines()
        shared = 0
        while shared < min(len(old_lines), len(new_lines) - 1) and old_lines[shared] == new_lines[shared]:
            shared += 1
        return Place(self.path, shared + 1)

    @cached_property
    def old_words(self) -> Counter[str]:
        return _words(self.old_source, self.old)

    @property
    def old_vocabulary(self) -> set[str]:
        """Those of its old words that a test could have been written for."""
        return set(self.old_words) - (languages.incidental_words(self.old_source) if self.old_source else set())

    @cached_property
    def new_words(self) -> Counter[str]:
        return _words(self.new_source, self.new)


def _words(source: Source | None, data: bytes | None) -> Counter[str]:
    """Return a file's names, literals and signs, without its comments where those can be told."""
    if source:
        return Counter(token.text for token in source.tree.tokens if token.text)
    return Counter() if b"\0" in (data or b"") else Counter(_WORD_OR_SIGN.findall(decoded(data)))
