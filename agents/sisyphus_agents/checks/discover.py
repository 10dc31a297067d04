"""Finds the checks that a project's own files call for, given what has changed."""

import functools
import os
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from sisyphus_agents.checks import ci, migrations
from sisyphus_agents.checks.folder import Commands, Folder
from sisyphus_agents.checks.kinds import CheckKind, MissingTool
from sisyphus_agents.checks.packages import PackageGraph
from sisyphus_agents.checks.runners import RUNNERS, language_of
from sisyphus_agents.checks.runners.base import Runner
from sisyphus_agents.checks.tasks.choice import TASK_RUNNERS, runs_here, task_checks

_LANGUAGES = tuple(dict.fromkeys(runner.language for runner in RUNNERS))
_MANIFESTS = tuple(dict.fromkeys(name for runner in RUNNERS for name in runner.manifests))
_TASK_FILES = tuple(name for runner in TASK_RUNNERS for name in runner.files)
_MOST_PARTS = 12  # of a repository with no checks at its top, when no change says where to look


class Found(NamedTuple):
    folder: Folder
    kind: CheckKind
    command: str
    language: str
    reason: str


def discover(top: Folder) -> tuple[list[Found], list[MissingTool]]:
    """Return the checks for `top.changed`, and the tools that would give more. No change means the whole project."""
    finder = _Finder()
    if top.changed:
        starts = finder.starts(top)
        found = [check for folder, language in starts for check in finder.around(folder, language)]
    else:
        starts = [(top, language) for language in _LANGUAGES]
        found = finder.around(top, "") or finder.in_parts(top)
    found = _unique([*found, *_migration_checks(top)])
    covered = {(check.folder.name, check.kind, check.language) for check in found}
    missing = (
        tool
        for folder, language in starts
        for tool in _missing_tools(folder, language)
        if (tool.folder, tool.kind, language) not in covered
    )
    return found, list(dict.fromkeys(missing))


def tests_of_parts(top: Folder) -> list[Found]:
    """Return those that run once a file of that part has changed."""
    return _tests_among(_Finder().in_parts(top))


class _Finder:
    """One search. It looks at each folder once, however many changed files lie below it."""

    def __init__(self) -> None:
        self._offered = functools.cache(_offered)
        self._graph = functools.cache(_graph)
        self._of_dependants = functools.cache(self._find_of_dependants)
        self._is_worth_a_look = functools.cache(self._find_if_worth_a_look)

    def starts(self, top: Folder) -> list[tuple[Folder, str]]:
        """Return where to start for each changed file, and its language."""
        places = dict.fromkeys((os.path.dirname(path), language_of(path)) for path in sorted(top.changed))
        starts = []
        for name, language in places:
            # For a file outside the project, its checks as a whole may still show what broke.
            folder = top if os.path.isabs(name) else top.at(name)
            starts.append((folder.nearest(self._is_worth_a_look) or top, language))
        return list(dict.fromkeys(starts))

    def around(self, start: Folder, language: str) -> list[Found]:
        """Return those of a file's own language. Only where that has no tests do those of another count."""
        own = self._upwards(start, (language,)) if language else []
        if _tests_among(own):
            return own
        others = self._upwards(start, _LANGUAGES)
        if _tests_among(others):
            return own + others
        return (own or others) + start.top.once(_tests_of_ci)

    def in_parts(self, top: Folder) -> list[Found]:
        return [check for part in _parts(top) for check in self._in_folder(part, _LANGUAGES)]

    def _find_if_worth_a_look(self, folder: Folder) -> bool:
        if folder.first(*_MANIFESTS, *_TASK_FILES):
            return True
        return any(runner.checks(folder) for runner in RUNNERS)

    def _in_folder(self, folder: Folder, languages: Sequence[str]) -> list[Found]:
        found = [check for language in languages for check in self._offered(folder, language)]
        if _tests_among(found):
            return found
        tasks = self._offered(folder, "")
        return found + _tests_among(tasks) if found else tasks

    def _upwards(self, start: Folder, languages: Sequence[str]) -> list[Found]:
        found: list[Found] = []
        for folder in start.upwards():
            runners = [runner for runner in folder.once(_runners_with_a_manifest) if runner.language in languages]
            if _tests_among(found) and any(runner.only_delegates(folder) for runner in runners):
                break
            here = self._in_folder(folder, languages)
            found += _tests_among(here) if found else here
            for runner in runners if folder.changed else ():
                found += self._of_dependants(folder, runner)
            # A task in a folder on the way may be a small one, so only a language's own tests end the search.
            if any(check.language for check in _tests_among(here)):
                break
        return found

    def _find_of_dependants(self, folder: Folder, runner: Runner) -> list[Found]:
        if not (workspace := runner.workspace_of(folder)):
            return []
        reason = f"it depends on {folder.name or 'the top package'}"
        return [
            check._replace(reason=reason)
            for dependant in self._graph(workspace, runner).dependants(folder)
            for check in self._offered(dependant, runner.language)
        ]


def _offered(folder: Folder, language: str) -> list[Found]:
    """With no language, return what the task runners alone offer."""
    runners = [runner for runner in RUNNERS if runner.language == language]
    found: dict[CheckKind, Found] = {}
    for runner in runners:
        for kind, command in runner.checks(folder).items():
            reason = f"found from {folder.first(*runner.manifests) or 'its test files'}"
            found.setdefault(kind, Found(folder, kind, command, language, reason))
    if language and not found:
        return []

    native: Commands = {kind: check.command for kind, check in found.items()}
    beside = []
    for task in task_checks(folder, native, "|".join(runner.test_command for runner in runners)):
        check = Found(folder, task.kind, task.command, language, f"a task in {task.file}")
        if task.replaces:
            found[task.kind] = check
        else:
            beside.append(check)
    return [*found.values(), *beside]


def _missing_tools(start: Folder, language: str) -> Iterator[MissingTool]:
    for folder in start.upwards():
        runners = [runner for runner in folder.once(_runners_with_a_manifest) if runner.language == language]
        for runner in runners:
            for kind, name in folder.once(runner.missing_tools).items():
                yield MissingTool(name, kind, folder.name)
        if runners:
            return


def _runners_with_a_manifest(folder: Folder) -> list[Runner]:
    return [runner for runner in RUNNERS if folder.first(*runner.manifests)]


def _graph(workspace: Folder, runner: Runner) -> PackageGraph:
    return PackageGraph(workspace.once(runner.packages))


def _tests_of_ci(top: Folder) -> list[Found]:
    stated = [line for line in ci.test_commands(top) if runs_here(top, [line])]
    return [Found(top, "tests", line, "", "the CI workflow runs it") for line in stated[:1]]


def _migration_checks(top: Folder) -> list[Found]:
    return [
        Found(
            folder, "migrations", tool.command(folder), tool.language, f"{tool.name}'s migrations must match the models"
        )
        for folder, tool in migrations.called_for(top)
    ]


def _parts(top: Folder) -> list[Folder]:
    found = {
        part
        for name in (*_MANIFESTS, *_TASK_FILES)
        for part in top.below(["*", "*/*"], name)
        if not part.name.startswith(".")
    }
    outermost = (part for part in found if found.isdisjoint(part.upwards()[1:]))
    return sorted(outermost, key=lambda part: part.name)[:_MOST_PARTS]


def _unique(found: Iterable[Found]) -> list[Found]:
    """Of several with one command in one folder, the first holds, in the place of the last."""
    found = list(found)
    first = {(check.folder, check.command): check for check in reversed(found)}
    return list(first.values())[::-1]


def _tests_among(found: Iterable[Found]) -> list[Found]:
    return [check for check in found if check.kind == "tests"]
