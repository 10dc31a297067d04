"""Which of a project's own tasks are checks, beside or in place of those that its language suggests."""

import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from sisyphus_agents.checks import ci
from sisyphus_agents.checks.folder import Commands, Folder
from sisyphus_agents.checks.kinds import CheckKind
from sisyphus_agents.checks.tasks import just, make, taskfile
from sisyphus_agents.checks.tasks.base import Task, TaskRunner
from sisyphus_agents.project.files import files_under

TASK_RUNNERS = (just.RUNNER, taskfile.RUNNER, make.RUNNER)
_NAMES: dict[CheckKind, tuple[str, ...]] = {
    "lint": ("lint",),
    "types": ("typecheck", "type-check", "types", "mypy"),
    "build": ("build", "all"),
    "tests": ("test", "tests", "check"),
}
_REWRITES = re.compile(r"--(fix|write)\b(?!-)|\b(black|isort|fmt|format|pre-commit)\b(?!.*--(check|diff))|--watch")
_SETS_UP = re.compile(
    r"\b(docker|podman|tox|nox|hatch|install|sync|curl|wget|sudo|npx|uvx|go get|cargo \+\w+)\b|@latest"
)
_PICKS_TESTS = re.compile(r"\s(-k|-run|--filter|--grep|--lib|-p|--package)[\s=]|\s\S+\.(py|rb|php|[cm]?[jt]s)\b")
_TEST_FILE = re.compile(r"(^|/)test_[^/]*\.py$|[._](test|spec)\.\w+$")
_SHELL_WORDS = ("cd", "set", "export", "if", "for", "then", "fi", "do", "done", "else", "source", ".")


class TaskCheck(NamedTuple):
    kind: CheckKind
    command: str
    file: str
    replaces: bool  # the check of that kind that the language suggests


def task_checks(folder: Folder, native: Commands, runners: str) -> list[TaskCheck]:
    """Return the first of each kind. `runners` is a pattern for the commands that run the same tests as `native`."""
    found: dict[CheckKind, TaskCheck] = {}
    for runner in TASK_RUNNERS:
        file = folder.first(*runner.files)
        if file and (not native or folder.which(runner.program)):
            for check in _checks_in(folder, runner, file, native, runners):
                found.setdefault(check.kind, check)
    return list(found.values())


def _checks_in(folder: Folder, runner: TaskRunner, file: str, native: Commands, runners: str) -> Iterator[TaskCheck]:
    tasks = runner.tasks(folder, file)
    chosen = {kind: name for kind, names in _NAMES.items() for name in reversed(names) if name in tasks}
    within_tests = _reached(tasks, chosen["tests"]) if "tests" in chosen else []
    for kind, name in chosen.items():
        recipe = [line for needed in _reached(tasks, name) for line in tasks[needed].recipe]
        command = f"{runner.program} {name}"
        replaces = False
        if kind != "tests":
            is_wanted = _is_wanted(folder, kind, recipe, native, runs_with_tests=name in within_tests)
        elif kind in native:
            is_wanted, replaces = _weigh(folder, command, recipe, native[kind], runners)
        else:
            is_wanted = True
        if is_wanted:
            yield TaskCheck(kind, command, file, replaces)


def _is_wanted(folder: Folder, kind: CheckKind, recipe: list[str], native: Commands, *, runs_with_tests: bool) -> bool:
    """Say whether a task that lints, checks types or builds is to be run."""
    if any(map(_REWRITES.search, recipe)):
        return False
    if native:
        return kind != "build" and kind not in native and _adds(folder, recipe, native)
    if runs_with_tests or "sphinx" in " ".join(recipe).lower():
        return False
    return kind == "build" or runs_here(folder, recipe)


def runs_here(folder: Folder, recipe: list[str]) -> bool:
    programs = [re.sub(r"^(\w+=\S* +)*", "", line).split(" ")[0] for line in recipe]
    found = all(one in _SHELL_WORDS or one.startswith("./") or folder.has(one) or folder.which(one) for one in programs)
    return bool(recipe) and found and not any(map(_SETS_UP.search, recipe))


def _weigh(folder: Folder, command: str, recipe: list[str], native: str, runners: str) -> tuple[bool, bool]:
    """Return whether a task becomes a check, and whether it replaces the `native` command that was guessed.

    `runners` matches a line that runs the same tools as that command. A small task must not hide the real suite.
    """
    if own_runs := [line for line in recipe if re.search(runners, line)]:
        is_whole = not all(_is_narrow(folder, line) for line in own_runs)
        is_fit = is_whole and runs_here(folder, recipe) and not any(map(_REWRITES.search, recipe))
        return is_fit, is_fit
    if not _is_installed(folder, native):
        return True, True
    ci_lines = ci.lines(folder)
    with_any_options = command.replace(" ", r"( -[^ ]+)* ")
    ci_runs_task = any(re.search(rf"\b{with_any_options}(?![\w-])", line) for line in ci_lines)
    ci_runs_tools_itself = any(re.search(runners, line) for line in ci_lines)
    return runs_here(folder, recipe) and (ci_runs_task or not ci_runs_tools_itself), False


def _is_installed(folder: Folder, command: str) -> bool:
    without_assignments = re.sub(r"^(b=.*? && |\w+=\S* +)*", "", command)
    program = without_assignments.split(" ")[0]
    return "/" in program or bool(folder.which(program))


def _is_narrow(folder: Folder, line: str) -> bool:
    if _PICKS_TESTS.search(line.replace("manage.py", "")):
        return True
    named = [os.path.normpath(word.removesuffix("...")) for word in line.split()[1:] if not word.startswith("-")]
    places = tuple(f"{name}/" for name in named if name != "test" and os.path.isdir(folder.path / name))
    tests = filter(_TEST_FILE.search, files_under(folder.path))
    return bool(places) and "./" not in places and not all(path.startswith(places) for path in tests)


def _reached(tasks: dict[str, Task], name: str) -> list[str]:
    reached = [name]
    for one in reached:
        reached += [other for other in dict.fromkeys(tasks[one].needs) if other in tasks and other not in reached]
    return reached


def _adds(folder: Folder, recipe: list[str], native: Commands) -> bool:
    tools = set(re.findall(r"\b(?:ruff|mypy|pyright|tsc|vet|clippy|npm|pnpm|yarn|bun)\b", " ".join(native.values())))
    return runs_here(folder, recipe) and not tools & set(re.findall(r"\w+", " ".join(recipe)))
