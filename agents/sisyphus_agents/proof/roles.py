"""Tells which side a changed file is on: the product's, or that of what checks the product."""

import os
import re
from enum import Enum
from pathlib import PurePosixPath

from sisyphus_agents import languages
from sisyphus_agents.checks.check_settings import defines_checks
from sisyphus_agents.project.files import is_documentation, is_project_metadata, is_test
from sisyphus_agents.proof import settings
from sisyphus_agents.proof.project_text import ProjectText


class Role(Enum):
    CODE = "the product's code, and the templates and data that it reads"
    TEST = "tests, their helpers and their expected values"
    SETTINGS = "the settings of a check"
    BUILD = "a file that may build the product as well as define a check"
    DATA = "data that the product may read, or a test may expect"
    PROSE = "documentation"


EITHER_SIDE = (Role.BUILD, Role.DATA)

_BUILD_FILE = re.compile(
    r"(GNUm|[Mm])akefile|.*\.(mk|cmake|[cf]sproj|gradle(\.kts)?)|CMakeLists\.txt|meson\.build|pom\.xml|Rakefile"
    r"|\.?[Jj]ustfile|[Tt]askfile\..*ml|vite\.config\..*"
)
_MANIFESTS = ("package.json", "pyproject.toml", "Cargo.toml", "composer.json", "deno.json", "setup.cfg")
_SECTION_OF_CHECKS = re.compile(r"tool\b.*|jest|mocha|ava|eslintConfig|lints|profile|mypy.*|coverage:.*|scripts")
_DATA_FILE = re.compile(r"\.(json\w?|txt|[ct]sv|ya?ml|xml|out|golden|expected|dat)$")
_FOLDER_OF_HELPERS = re.compile(r"(support|helpers|testing|test[_-]?(utils?|helpers?|lib|support))/")
_IMPORTS_ASSERTIONS = re.compile(
    rb"""(?m)^(import|from) (pytest|unittest)\b|["']((node:)?assert(/strict)?|chai|vitest)["']"""
)
_EXPECTED_VALUES = re.compile(r"(?i)expected|golden|snapshot|fixture|baseline|approved")


def role_of(path: str, old: bytes | None, new: bytes | None, project: ProjectText) -> Role:
    name = os.path.basename(path)
    if is_documentation(path):
        return Role.PROSE
    if is_test(path) or _is_a_helper_of_tests(path, old, project):
        return Role.TEST
    if _BUILD_FILE.fullmatch(name):
        return Role.BUILD
    if defines_checks(path, old, new):
        return Role.BUILD if name in _MANIFESTS and _changes_the_product(path, old, new) else Role.SETTINGS
    if languages.language_of(path) or is_project_metadata(path):
        return Role.CODE
    return _role_of_data(path, project)


def _is_a_helper_of_tests(path: str, old: bytes | None, project: ProjectText) -> bool:
    """The old version decides, so that a new import cannot move a file to the other side."""
    if not (_FOLDER_OF_HELPERS.match(path) and _IMPORTS_ASSERTIONS.search(old or b"")):
        return False
    users = set(project.files_with(PurePosixPath(path).stem)) - {path}
    return all(is_test(user) or is_documentation(user) for user in users)


def is_makefile(path: str) -> bool:
    return path.lower().endswith(("makefile", ".mk"))


def _changes_the_product(manifest: str, old: bytes | None, new: bytes | None) -> bool:
    changed_keys = settings.difference(manifest, old, new).keys
    return any(not (keys and _SECTION_OF_CHECKS.fullmatch(keys[0])) for keys in changed_keys)


def _role_of_data(path: str, project: ProjectText) -> Role:
    """Whoever names a file is taken to read it."""
    looks_expected = _EXPECTED_VALUES.search(path)
    if not (looks_expected or _DATA_FILE.search(path)):
        return Role.CODE
    name = os.path.basename(path)
    if name in project.product_words:
        return Role.CODE
    folder = os.path.basename(os.path.dirname(path))
    is_named_by_tests = name in project.test_words or folder in project.test_words
    if looks_expected:
        return Role.TEST if is_named_by_tests else Role.DATA
    if name in project.test_words or (is_named_by_tests and folder not in project.product_words):
        return Role.DATA
    return Role.CODE
