"""Finds the checks that a project's own files call for, given what has changed."""

import functools
import os
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sisyphus_agents.checks import ci
from sisyphus_agents.checks.folder import Commands, Folder
from sisyphus_agents.checks.kinds import CheckKind
from sisyphus_agents.checks.runners import ECOSYSTEMS, language_of
from sisyphus_agents.checks.runners.base import Ecosystem, dependants
from sisyphus_agents.checks.tasks.choice import RUNNERS, runs_here, task_checks

_LANGUAGES = tuple(dict.fromkeys(one.language for one in ECOSYSTEMS))
_MOST_PARTS = 12  # of a repository with no checks at its top, when no change says where to look


class Found(NamedTuple):
    folder: Folder
    kind: CheckKind
    command: str
    language: str
    reason: str
    missing_tool: str = ""  # then there is no command


def detect(top: Folder) -> list[Found]:
    """For `top.changed`; with no change, for the project as a whole."""
    finder = _Finder()
    if top.changed:
        # For a file outside the project, its checks as a whole may still show what broke.
        folders = ((top if os.path.isabs(path) else top.at(os.path.dirname(path)), path) for path in top.changed)
        starts = dict.fromkeys((folder, language_of(path)) for folder, path in folders)
        found = [one for folder, language in starts for one in finder.around(folder, language)]
    else:
        found = finder.around(top, "") or [one for part in _parts(top) for one in finder.here(part, _LANGUAGES)]
    return list({(one.folder, one.command): one for one in reversed(found)}.values())[::-1]


def tests_of_parts(top: Folder) -> list[Found]:
    """Those that run once a file of that part has changed."""
    finder = _Finder()
    return [one for part in _parts(top) for one in finder.here(part, _LANGUAGES) if one.kind == "tests"]


class _Finder:
    def __init__(self) -> None:
        self._offered = functools.cache(_offered)
        self._dependants = functools.cache(_dependants)

    def around(self, start: Folder, language: str) -> list[Found]:
        """Those of a file's own language. Only where that has no tests do those of another count."""
        own = self._upwards(start, (language,)) if language else []
        if _has_tests(own):
            return own
        others = self._upwards(start, _LANGUAGES)
        if _has_tests(others):
            return own + others
        top = start.at("")
        stated = [line for line in ci.test_commands(top) if runs_here(top, [line])]
        return (own or others) + [Found(top, "tests", line, "", "the CI workflow runs it") for line in stated[:1]]

    def here(self, folder: Folder, languages: Sequence[str]) -> list[Found]:
        found = [one for language in languages for one in self._offered(folder, language)]
        return (
            found
            if _has_tests(found)
            else found + [one for one in self._offered(folder, "") if not found or one.kind == "tests"]
        )

    def _upwards(self, start: Folder, languages: Sequence[str]) -> list[Found]:
        found: list[Found] = []
        ecosystems = [one for one in ECOSYSTEMS if one.language in languages]
        for folder in start.upwards():
            if _has_tests(found) and any(
                folder.first(*one.manifests) and one.only_delegates(folder) for one in ecosystems
            ):
                break
            here = self.here(folder, languages)
            found += [one for one in here if one.kind == "tests" or not found]
            for ecosystem in (one for one in ecosystems if folder.changed and folder.first(*one.manifests)):
                for other in self._dependants(folder, ecosystem):
                    reason = f"it depends on {folder.name or 'the top package'}"
                    found += [one._replace(reason=reason) for one in self._offered(other, ecosystem.language)]
            # A task in a folder on the way may be a small one, so only a language's own tests end the search.
            if any(one.kind == "tests" and one.language for one in here):
                break
        return found


def _offered(folder: Folder, language: str) -> list[Found]:
    """With no language, what the task runners alone offer."""
    native: Commands = {}
    found: dict[str, Found] = {}
    ecosystems = [one for one in ECOSYSTEMS if one.language == language]
    for ecosystem in ecosystems:
        for kind, command in ecosystem.checks(folder).items():
            if native.setdefault(kind, command) is command:
                reason = f"found from {folder.first(*ecosystem.manifests) or 'its test files'}"
                found[kind] = Found(folder, kind, command, language, reason)
    beside = []
    for task in (
        task_checks(folder, native, "|".join(one.runners for one in ecosystems)) if native or not language else ()
    ):
        one = Found(folder, task.kind, task.command, language, f"a task in {task.file}")
        if task.replaces:
            found[task.kind] = one
        else:
            beside.append(one)
    return [*found.values(), *beside]


def _dependants(folder: Folder, ecosystem: Ecosystem) -> list[Folder]:
    return dependants(folder, ecosystem.packages(folder))


def _parts(top: Folder) -> Iterator[Folder]:
    manifests = {name for one in ECOSYSTEMS for name in one.manifests} | {name for one in RUNNERS for name in one.files}
    found = {part for name in manifests for part in top.below(["*", "*/*"], name) if not part.name.startswith(".")}
    outermost = (part for part in found if found.isdisjoint(part.upwards()[1:]))
    yield from sorted(outermost, key=lambda part: part.name)[:_MOST_PARTS]


def _has_tests(found: list[Found]) -> bool:
    return any(one.kind == "tests" for one in found)
