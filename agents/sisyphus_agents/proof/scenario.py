"""The trees that checks run on, by name. Each is the project as it stands, with some files replaced."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

from sisyphus_agents import languages
from sisyphus_agents.languages import Function, Rewrite, Source, Suppression
from sisyphus_agents.proof.change import Change, ChangedFunction
from sisyphus_agents.proof.changed_file import ChangedFile
from sisyphus_agents.proof.roles import Role, is_makefile
from sisyphus_agents.proof.run import Run

# The files in which a tree differs from the project; None for one that is not there.
Overlay = Mapping[str, bytes | None]
# Any text is a valid template, so this also breaks the tags of Jinja, Django, Liquid, Handlebars, Go, ERB and EJS.
_GARBAGE = ")(\x00 This is not what the file should hold. ][\n{% MARK %}{{/MARK}}<% )( %><?php )( ?>\n"


class Scenario:
    stage: ClassVar[str]  # ends a sentence that starts with the name of a check
    has_old_tests: ClassVar[bool] = False  # so the run on the new tree does not say how long they take
    is_sabotage: ClassVar[bool] = False  # it is meant to fail

    @cached_property
    def overlay(self) -> Overlay:
        return self.replaced_files()

    def replaced_files(self) -> Overlay:
        return {}


class Current(Scenario):
    """The project as it stands."""

    stage = ""


class Again(Scenario):
    """The project as it stands, a second time. What passes now is flaky."""

    stage = "once more"


class Control(Scenario):
    """The project as it stands, in a copy. What fails here would fail in any other tree."""

    stage = "in a copy"


@dataclass
class Before(Scenario):
    """The project without the change."""

    change: Change
    stage = "as it was"
    has_old_tests = True

    def replaced_files(self) -> Overlay:
        return _old_versions(file for file in self.change.files if file.role is not Role.PROSE)


@dataclass
class Base(Scenario):
    """The same with its old prose too, as an earlier proof may have seen it."""

    change: Change
    stage = "as it was"
    has_old_tests = True

    def replaced_files(self) -> Overlay:
        return _old_versions(self.change.files)


@dataclass
class NewTestsOnOldCode(Scenario):
    """What fails here and passes now proves the change."""

    change: Change
    stage = "on the old code"

    def replaced_files(self) -> Overlay:
        # New tests may need the new build file to be run at all.
        roles = [Role.CODE, Role.DATA] if self.change.tests.files else [Role.CODE, Role.DATA, Role.BUILD]
        overlay = {}
        for file in self.change.having(*roles):
            content = file.old
            if file.changes_test_parts and file.old_source and file.new_source:
                if not file.changes_behaviour:
                    continue
                content = languages.with_tests_of(file.old_source, file.new_source)
            overlay[file.path] = content
        return overlay


@dataclass
class OnlyNewCode(Scenario):
    """The new code, with everything else as it was. What fails here and passes now did not pass by the code."""

    change: Change
    prose_with_tests: Sequence[ChangedFile] = ()
    stage = "with the old tests"
    has_old_tests = True

    def replaced_files(self) -> Overlay:
        tests = self.change.having(Role.TEST, Role.DATA)
        overlay = _old_versions([*tests, *self.prose_with_tests, *_old_settings(self.change)])
        overlay |= _to_be_rebuilt(self.change)
        for file in self.change.tests.files:
            if file.changes_test_parts and file.old_source and file.new_source:
                mixed = languages.with_tests_of(file.new_source, file.old_source)
                overlay[file.path] = mixed if file.changes_behaviour else file.old
        return overlay


@dataclass
class OldSettings(Scenario):
    """The same for a linter, to which tests are code."""

    change: Change
    stage = "with the old settings"

    def replaced_files(self) -> Overlay:
        return _old_versions(_old_settings(self.change))


@dataclass
class Unsuppressed(Scenario):
    """The new code without these suppressions."""

    suppressions: Mapping[ChangedFile, Sequence[Suppression]]
    stage = "without the new suppressions"

    def replaced_files(self) -> Overlay:
        return {
            file.path: languages.without_suppressions(file.new_source, own)
            for file, own in self.suppressions.items()
            if file.new_source
        }


@dataclass
class Crashing(Scenario):
    """These functions crash when they are called, so whatever runs them fails."""

    functions: Sequence[ChangedFunction]
    stage = "with changed functions crashing"
    is_sabotage = True

    def replaced_files(self) -> Overlay:
        return _rewritten(self.functions, languages.crashing)


@dataclass
class ReturningNothing(Scenario):
    """These functions do nothing, so whatever checks their work fails."""

    functions: Sequence[ChangedFunction]
    stage = "with changed functions doing nothing"
    is_sabotage = True

    def replaced_files(self) -> Overlay:
        return _rewritten(self.functions, languages.returning_nothing)


@dataclass
class Garbage(Scenario):
    """These files hold garbage, so whatever reads them fails."""

    paths: Sequence[str]
    stage = "with garbage in changed files"
    is_sabotage = True

    def replaced_files(self) -> Overlay:
        return {
            path: _GARBAGE.replace("MARK", f"garbage_in_file_{number}").encode()
            for number, path in enumerate(self.paths)
        }

    def quoted_in(self, run: Run) -> set[str]:
        """Return the files whose garbage an error quotes, and which were therefore read."""
        said = "\n".join([run.check.output, *(test.output for test in run.report.of("failed"))])
        numbers = set(map(int, re.findall(r"'garbage_in_file_(\d{1,9})'", said)))
        return {path for number, path in enumerate(self.paths) if number in numbers}


@dataclass
class WithFiles(Scenario):
    """Any other files, such as the tests that another attempt wrote."""

    files: Overlay
    stage = "with other tests"
    has_old_tests = True

    def replaced_files(self) -> Overlay:
        return self.files


Rewriter = Callable[[Source, Iterable[Function]], Rewrite]


def left_out_by(rewriter: Rewriter, functions: Sequence[ChangedFunction]) -> list[ChangedFunction]:
    """Return the functions that their language cannot rewrite in this way."""
    left_out = {(file, function) for file, rewrite in _rewrites(functions, rewriter) for function in rewrite.left_out}
    return [changed for changed in functions if (changed.file, changed.function) in left_out]


def _rewritten(functions: Sequence[ChangedFunction], rewriter: Rewriter) -> Overlay:
    return {file.path: rewrite.data for file, rewrite in _rewrites(functions, rewriter)}


def _rewrites(functions: Sequence[ChangedFunction], rewriter: Rewriter) -> list[tuple[ChangedFile, Rewrite]]:
    by_file = defaultdict(list)
    for changed in functions:
        by_file[changed.file].append(changed.function)
    return [(file, rewriter(file.new_source, own)) for file, own in by_file.items() if file.new_source]


def _old_versions(files: Iterable[ChangedFile]) -> dict[str, bytes | None]:
    return {file.path: file.old for file in files}


def _to_be_rebuilt(change: Change) -> dict[str, bytes | None]:
    """Make goes by time stamps, and would keep what it built with the new flags unless the sources are laid afresh."""
    has_edited_makefile = any(file.old and is_makefile(file.path) for file in change.having(Role.BUILD))
    return {file.path: file.new for file in change.own_code} if has_edited_makefile else {}


def _old_settings(change: Change) -> list[ChangedFile]:
    """A new build file stays, since without it there would be no check to compare with."""
    return change.having(Role.SETTINGS) + [file for file in change.having(Role.BUILD) if file.old is not None]
