"""The parts of a parsed command."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from sisyphus_agents.protocol.data import Data


class Word(Data, frozen=True):
    text: str  # without quotes; expansions stay as they were written
    kind: Literal["literal", "glob", "unknown"] = "literal"

    @property
    def may_hide_option(self) -> bool:
        """`*` can match a file called `-o`; `src/*` cannot."""
        return self.kind == "unknown" or (self.kind == "glob" and self.text[0] in "*?[-")


UNKNOWN = Word("$_", "unknown")


class ShellCall(Data, frozen=True):
    words: tuple[Word, ...]
    trail: tuple[Word, ...] = ()  # each change of folder that leads to where it runs

    @property
    def program(self) -> str:
        """In lower case, because macOS finds `git` under the name `GIT` too."""
        return self.words[0].text.rpartition("/")[2].lower()

    @property
    def arguments(self) -> tuple[Word, ...]:
        return self.words[1:]

    @property
    def texts(self) -> tuple[str, ...]:
        return tuple(word.text for word in self.words)


PathChange = Literal["delete", "overwrite", "add"]


class Target(Data, frozen=True):
    """A path that a command visibly changes."""

    path: Word
    trail: tuple[Word, ...]
    how: PathChange
    sources: tuple[Word, ...] = ()  # where the path is a folder, these are copied or moved into it


@dataclass
class ShellScript:
    calls: list[ShellCall] = field(default_factory=list)
    inputs: list[Word] = field(default_factory=list)  # redirected from
    outputs: list[Target] = field(default_factory=list)  # redirected to
    documents: list[str] = field(default_factory=list)  # here-documents and here-strings
    variables: set[str] = field(default_factory=set)  # those that it expands
    understood: bool = True  # the lists above are all that the shell would do
    plain: bool = True  # no substitution or variable decides what runs
    too_complex: bool = False  # not even searched to its end


class CommandArguments(Data, frozen=True):
    """As getopt would split them."""

    options: tuple[str, ...]
    operands: tuple[Word, ...]
    after_dashes: tuple[Word, ...]

    @classmethod
    def split(cls, words: Sequence[Word], valued: Sequence[str] = ()) -> "CommandArguments":
        options, operands, rest = [], [], iter(words)
        for word in rest:
            if word.text == "--":
                break
            if word.text.startswith("--"):
                options.append(word.text.partition("=")[0])
                if word.text in valued:
                    next(rest, None)
            elif word.text.startswith("-") and word.text != "-":
                for end, letter in enumerate(word.text[1:], 2):
                    options.append(f"-{letter}")
                    if options[-1] in valued:
                        if end == len(word.text):
                            next(rest, None)
                        break
            else:
                operands.append(word)
        return cls(tuple(options), tuple(operands), tuple(rest))

    @property
    def paths(self) -> tuple[Word, ...]:
        return self.operands + self.after_dashes

    def has(self, *names: str) -> bool:
        """Long options count when abbreviated."""
        return any(name.startswith(option) for option in self.options for name in names)
