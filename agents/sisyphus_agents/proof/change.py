"""The change that is to be proved, sorted into code, tests and settings. Reading it blocks."""

import builtins
import os
import re
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath

from sisyphus_agents import languages
from sisyphus_agents.checks.check_settings import defines_checks
from sisyphus_agents.config.paths import folders_of
from sisyphus_agents.languages import Function, FunctionChange
from sisyphus_agents.project.files import is_project_metadata
from sisyphus_agents.project.migrations import is_migration
from sisyphus_agents.proof.changed_file import ChangedFile
from sisyphus_agents.proof.changed_tests import ChangedTests
from sisyphus_agents.proof.findings import NOWHERE, Place
from sisyphus_agents.proof.project_text import ProjectText
from sisyphus_agents.proof.roles import EITHER_SIDE, Role, role_of
from sisyphus_agents.protocol.files import Texts

MOST_FILES = 50_000
_NAME = re.compile(r"\W{0,3}[^\W\d][\w./-]*\W?")  # also an option or a route, in its quotes
_WORD = re.compile(r"\w+")
_CONSTRUCTORS = ("__init__", "constructor", "initialize", "__construct")
_WIDE_TYPES = ("Any", "Object", "Option", "Optional", "Union")
_NOT_THE_PROJECTS = frozenset({*dir(builtins), "Error", "RangeError", "ArgumentError", "raise", "throw", "panic"})


@dataclass(frozen=True, eq=False)
class ChangedFunction:
    file: ChangedFile
    function: Function
    lines: tuple[int, ...]  # of its new and changed statements
    old: Function | None = None

    @property
    def is_new(self) -> bool:
        return self.old is None

    @property
    def short_name(self) -> str:
        return self.name.rpartition(".")[2]

    @property
    def name(self) -> str:
        return self.function.name or "a function"

    @property
    def place(self) -> Place:
        return Place(self.file.path, min(self.lines))


class Change:
    def __init__(self, root: Path, texts: Texts, *, third_party: Collection[str] = ()) -> None:
        self.root = root
        self.texts = texts
        self.project = ProjectText(root)
        self.third_party = third_party

    @property
    def is_too_large(self) -> bool:
        return len(self.texts) > MOST_FILES

    @cached_property
    def files(self) -> list[ChangedFile]:
        return [
            ChangedFile(path, old, new, role_of(path, old, new, self.project), path in self.third_party)
            for path, (old, new) in self.texts.items()
        ]

    def having(self, *roles: Role) -> list[ChangedFile]:
        return [file for file in self.files if file.role in roles]

    @property
    def is_prose(self) -> bool:
        return bool(self.files) and all(file.role is Role.PROSE for file in self.files)

    @cached_property
    def changed_code(self) -> list[ChangedFile]:
        """The files that may make the product behave otherwise."""
        return [file for file in self.having(Role.CODE, *EITHER_SIDE) if file.changes_behaviour]

    @cached_property
    def own_code(self) -> list[ChangedFile]:
        """Those of them that are source files, and that the project's tests are meant to run."""
        sources = [file for file in self.changed_code if file.role is Role.CODE and file.new_source]
        inside = [file for file in sources if not file.path.startswith("/")]
        by_hand = [file for file in inside if file.is_written_by_hand]
        return [file for file in by_hand if not (is_project_metadata(file.path) or is_migration(file.path, file.new))]

    @cached_property
    def functions(self) -> list[ChangedFunction]:
        """The changed functions that do something. One that was only moved or renamed is not changed, but a copy is."""
        moved = Counter(function.fingerprint for function in self._removed_functions)
        found = []
        for file in self.own_code:
            for change in file.changes.functions if file.changes else ():
                function = change.function
                if moved[function.fingerprint] > 0:
                    moved[function.fingerprint] -= 1
                elif function.does_something and change.lines and not function.is_test:
                    found.append(ChangedFunction(file, function, change.lines, change.old))
        return found

    @cached_property
    def edited_functions(self) -> list[ChangedFunction]:
        """The functions that were there and differ now, also by a deleted statement or a new heading."""
        return [
            ChangedFunction(file, change.function, change.lines or (change.function.line,), change.old)
            for file, change in self._edits
            if change.function.does_something and not change.function.is_test
        ]

    @cached_property
    def new_interfaces(self) -> frozenset[str]:
        """The names of the functions that are now called in another way, and of their classes."""
        names: set[str] = set()
        for file, change in self._edits:
            assert file.old_source and file.new_source and change.old
            if file.old_source.outline.interface(change.old) != file.new_source.outline.interface(change.function):
                *scopes, name = change.function.name.split(".")
                names.update([name, *scopes[-1:]] if name in _CONSTRUCTORS else [name])
        return frozenset(names)

    @cached_property
    def narrowed_interfaces(self) -> frozenset[str]:
        """The names of the functions that gained no statement, and lost some together with a parameter or a type."""
        names = set()
        for file, change in self._edits:
            assert file.old_source and file.new_source and change.old
            old_heading = Counter(_WORD.findall(file.old_source.outline.heading(change.old)))
            new_heading = Counter(_WORD.findall(file.new_source.outline.heading(change.function)))
            is_shorter = len(change.function.statement_lines) < len(change.old.statement_lines)
            is_narrower = old_heading - new_heading and all(map(_names_a_narrow_type, new_heading - old_heading))
            if is_shorter and is_narrower and not change.lines:
                names.add(change.function.name.rpartition(".")[2])
        return frozenset(names)

    @cached_property
    def reworded_functions(self) -> set[Function]:
        """Those in which only messages, local variables and the names of renamed functions differ."""
        old_names = {function.fingerprint: function.name for function in self._removed_functions}
        changes = [change for file in self.own_code if file.changes for change in file.changes.functions]
        renamed = {
            old_names[change.function.fingerprint].rpartition(".")[2]: change.function.name.rpartition(".")[2]
            for change in changes
            if change.old is None and change.function.fingerprint in old_names
        }
        reworded = set()
        for file, change in self._edits:
            assert file.old_source and file.new_source and change.old
            if languages.only_rewords(file.old_source, change.old, file.new_source, change.function, renamed):
                reworded.add(change.function)
        return reworded

    @property
    def _edits(self) -> list[tuple[ChangedFile, FunctionChange]]:
        files = [(file, file.changes.functions) for file in self.own_code if file.changes]
        return [(file, change) for file, changes in files for change in changes if change.old]

    @cached_property
    def watched_lines(self) -> dict[str, list[int]]:
        """By file, the lines whose running is to be measured."""
        watched = {}
        for file in self.changed_code:
            if file.role is Role.CODE and file.changes:
                lines = set(file.changes.outside_lines)
                for change in file.changes.functions:
                    lines.update(change.lines, change.function.statement_lines[:1])
                watched[file.path] = sorted(lines)
        return watched

    @cached_property
    def tests(self) -> ChangedTests:
        old_names, new_names = self._names
        return ChangedTests(self.files, renamed=old_names ^ new_names)

    @cached_property
    def new_names(self) -> frozenset[str]:
        """The names that the changed code has, and did not have."""
        old_names, new_names = self._names
        return new_names - old_names

    @property
    def new_definitions(self) -> set[str]:
        """The names of the functions and modules that it adds, and of the classes that hold those functions."""
        names = {part for changed in self.functions if changed.is_new for part in changed.name.split(".")}
        names.update(PurePosixPath(file.path).stem for file in self.own_code if file.old is None)
        return names & self.new_names

    @cached_property
    def gone_names(self) -> frozenset[str]:
        """The names of what the product had, and has no longer."""
        old_names, new_names = self._names
        dropped = old_names - new_names - _NOT_THE_PROJECTS
        if not dropped:
            return frozenset()
        defined = {function.name.rpartition(".")[2] for function in self._removed_functions}
        defined.update(PurePosixPath(file.path).stem for file in self.changed_code if file.new is None)
        offered = {word for file in self.changed_code for word in file.old_vocabulary}
        dropped &= offered | defined
        remaining = self.project.product_words | self.project.file_stems
        return frozenset(name for name in dropped if name in defined or name.strip("\"'") not in remaining)

    @cached_property
    def removed_function_names(self) -> frozenset[str]:
        """The short names of the functions that the product had, and has no longer."""
        return self.gone_names.intersection(function.name.rpartition(".")[2] for function in self._removed_functions)

    @cached_property
    def gone_paths(self) -> frozenset[str]:
        """The product's files and folders that were deleted or moved."""
        deleted = [file.path for file in self.having(Role.CODE) if file.new is None]
        folders = {folder for path in deleted for folder in folders_of(path)}
        return frozenset([*deleted, *(folder for folder in folders if not os.path.lexists(self.root / folder))])

    @property
    def flags(self) -> list[str]:
        """A sentence for each file that changes what the checks do."""
        sentences = (defines_checks(path, old, new) for path, (old, new) in self.texts.items())
        return [sentence for sentence in sentences if sentence]

    @property
    def place(self) -> Place:
        """Where to show a finding that is about the change as a whole."""
        if self.functions:
            return self.functions[0].place
        files = [*self.own_code, *self.changed_code, *self.files]
        return files[0].place if files else NOWHERE

    @cached_property
    def _removed_functions(self) -> list[Function]:
        removed: list[Function] = []
        for file in self.having(Role.CODE):
            if file.changes:
                removed += file.changes.removed
            elif file.old_source:
                removed += file.old_source.functions
        return [function for function in removed if not function.is_test]

    @cached_property
    def _names(self) -> tuple[frozenset[str], frozenset[str]]:
        """The names in the changed code, before and after. So does the name of a file that goes or comes."""
        old_names: set[str] = set()
        new_names: set[str] = set()
        for file in self.changed_code:
            old_names.update(_names_among(file.old_words))
            new_names.update(_names_among(file.new_words))
            if file.new is None:
                old_names.add(PurePosixPath(file.path).stem)
            if file.old is None:
                new_names.add(PurePosixPath(file.path).stem)
        return frozenset(old_names), frozenset(new_names)


def _names_a_narrow_type(word: str) -> bool:
    """A type such as `NonZeroU32` can do the work of a guard. A built-in one cannot, and nor can a new default."""
    return word[0].isupper() and word not in _NOT_THE_PROJECTS and word not in _WIDE_TYPES


def _names_among(words: Iterable[str]) -> Iterable[str]:
    return filter(_NAME.fullmatch, words)
