"""Where a Python project keeps its code and its tests."""

import re

from sisyphus_agents.checks.folder import Folder

MANIFESTS = ("pyproject.toml", "setup.py", "setup.cfg", "tox.ini", "pytest.ini", "pytest.toml", "manage.py")
PYTEST_FILE = re.compile(r"(^|/)(test_[^/]*|[^/]*_test)\.py$")
ANY_TEST_FILE = re.compile(rf"{PYTEST_FILE.pattern}|(^|/)tests?\.py$|(^|/)tests?/test[^/]*\.py$")


def is_project(folder: Folder) -> bool:
    """With no manifest above, a project is the outermost folder that has tests, and that is no package."""
    if folder.has(*MANIFESTS):
        return True
    if folder.name and folder.has("__init__.py"):
        return False
    if any(above.has(*MANIFESTS) or above.once(_has_tests) for above in folder.upwards()[1:]):
        return False
    return folder.once(_has_tests)


def import_packages(folder: Folder) -> list[str]:
    return sorted(name for name in _subfolders(folder) if folder.inside(name).has("__init__.py"))


def source_root(folder: Folder) -> str:
    for name in ("src", "lib"):
        has_code = any(any((folder.path / name).glob(f"{'*/' * depth}*.py")) for depth in range(3))
        if has_code and not folder.has(f"{name}/__init__.py"):
            return name
    return ""


def _has_tests(folder: Folder) -> bool:
    if folder.has("conftest.py") or any(map(ANY_TEST_FILE.search, folder.names)):
        return True
    places: list[str] = [name for name in ("tests", "test") if name in folder.names]
    if "tests" in places:
        places += [f"tests/{name}" for name in _subfolders(folder.inside("tests"))]
    places += [f"{package}/tests" for package in import_packages(folder)]
    return any(ANY_TEST_FILE.search(f"{place}/{name}") for place in places for name in folder.inside(place).names)


def _subfolders(folder: Folder) -> list[str]:
    """Judged by their names, which asks nothing of the disk."""
    return [name for name in folder.names if "." not in name]
