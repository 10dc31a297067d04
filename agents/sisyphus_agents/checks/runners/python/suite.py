"""The command that runs a Python project's tests."""

import os
import re
import shlex
from itertools import chain, islice

from sisyphus_agents.checks import ci
from sisyphus_agents.checks.folder import Folder
from sisyphus_agents.checks.runners.python.environment import Environment
from sisyphus_agents.checks.runners.python.layout import ANY_TEST_FILE, PYTEST_FILE, source_root
from sisyphus_agents.project.files import content_of, decoded, files_under

_SAMPLED_FILES = 40
_NEEDS_PYTEST = re.compile(r"(?m)^(import pytest|from pytest|def test_\w+\(\))")
_PYTEST_RUN = re.compile(r"(?:^|\s)(?:pytest|py\.test)(\s[^|&;]*|$)")
_VALUE = r"""[= ]+(?:"[^"$\\]*"|'[^']*'|[\w./:-]+)(?!\S)"""
_CHOICE = re.compile(rf"(?<!\S)(?:(?:-m|--ignore|--deselect){_VALUE}|--doctest-modules)")
_WITH_VALUE = re.compile(rf"(?<!\S)(?:-[mkcop]|--(?:ignore|deselect|cov|cov-config|rootdir|basetemp)){_VALUE}")
_TOX_FOLDER = re.compile(r"\{(toxinidir|tox_root|env_?site_?packages_?dir)\}/")


def tests_command(folder: Folder, environment: Environment) -> str:
    """Return nothing where it has no tests."""
    files = list(islice(filter(ANY_TEST_FILE.search, files_under(folder.path)), _SAMPLED_FILES))
    if not (files or _configures_pytest(folder)):
        return ""
    sources = source_root(folder)
    import_paths = [sources] if sources and not environment.imports_from(folder.path / sources) else []
    # Without -B, an edit that keeps a file's size, made within a second of a run, would meet stale bytecode.
    python = f"{environment.python} -B"
    pytest = environment.tool("pytest")
    if arguments := _without_pytest(folder, files, has_pytest=bool(pytest)):
        command = f"{python} {arguments}"
    elif pytest == "pytest":
        command = f"pytest {_pytest_arguments(folder, files)}"
        import_paths.append(".")
    else:
        command = f"{python} -m pytest {_pytest_arguments(folder, files)}"
    return f"PYTHONPATH={':'.join(import_paths)} {command}" if import_paths else command


def _configures_pytest(folder: Folder) -> bool:
    return (
        "pytest" in folder.table("pyproject.toml", "tool")
        or folder.has("pytest.ini", "pytest.toml", "conftest.py", "tests/conftest.py")
        or "pytest]" in folder.text("tox.ini") + folder.text("setup.cfg")
    )


def _without_pytest(folder: Folder, files: list[str], *, has_pytest: bool) -> str:
    """Return Python's arguments for a project whose tests are for Django's runner or for unittest."""
    sources = [decoded(content_of(folder.path / file)) for file in files]
    if _configures_pytest(folder) or any(map(_NEEDS_PYTEST.search, sources)):
        return ""
    if folder.has("manage.py"):
        return "manage.py test --noinput"
    pytest_would_do = has_pytest and any(map(PYTEST_FILE.search, files))
    if any("unittest" in source for source in sources) and not pytest_would_do:
        return f"-m unittest{_discovery(folder, files[0])}"
    return ""


def _pytest_arguments(folder: Folder, files: list[str]) -> str:
    finds_them_itself = _configures_pytest(folder) or any(map(PYTEST_FILE.search, files))
    stated = _stated_arguments(folder) or ([] if finds_them_itself else files)
    return shlex.join(["-q", *stated])


def _stated_arguments(folder: Folder) -> list[str]:
    """Return which tests the project's own runs of pytest choose. Where they differ, it is what any of them runs."""
    if not (runs := _own_runs(folder)):
        return []
    choices = [_CHOICE.findall(run) for run in runs]
    shared = [choice for choice in choices[0] if all(choice in others for others in choices)]
    paths = [_paths_in(run, folder) for run in runs]
    # A path that is made at run time could be any.
    if all(paths) and not re.search(r"(?<!\S)[{$]\S*/", " ".join(runs)):
        chosen = list(dict.fromkeys(chain.from_iterable(paths)))
    else:
        chosen = []
        if any(paths):  # doctests were wanted only under those paths
            shared = [choice for choice in shared if choice != "--doctest-modules"]
    return [*shlex.split(" ".join(shared)), *chosen]


def _own_runs(folder: Folder) -> list[str]:
    """Return the arguments of each run of pytest in the CI workflows and in tox.ini."""
    tox = re.search(r"(?ms)^\[testenv\]$(.*?)(?=^\[|\Z)", folder.text("tox.ini"))
    commands = re.search(r"(?ms)^commands\s*=(.*?)(?=^\S|\Z)", tox[1]) if tox else None
    lines = [*ci.lines(folder), *(commands[1].replace("\\\n", " ").splitlines() if commands else ())]
    runs = [found[1] for line in lines if "install" not in line if (found := _PYTEST_RUN.search(line))]
    return [re.sub(r"\{posargs:?([^}]*)\}", r"\1", _TOX_FOLDER.sub("", run)) for run in runs]


def _paths_in(run: str, folder: Folder) -> list[str]:
    words = re.findall(r"(?<!\S)\w[\w./-]*(?!\S)", _WITH_VALUE.sub("", run))
    return [word for word in words if os.path.exists(folder.path / word)]


def _discovery(folder: Folder, first: str) -> str:
    """unittest looks only into packages, and only for one pattern of names."""
    top = first.split("/")[0] if "/" in first else ""
    options = ["-s", top] if top and not folder.has(f"{top}/__init__.py") else []
    if top and not folder.has(os.path.join(os.path.dirname(first), "__init__.py")):
        options = ["-s", os.path.dirname(first)]
    options += ["-p", "*_test.py"] if first.endswith("_test.py") else []
    return f" discover {shlex.join(options)}" if options else ""
