"""Chooses the checks that a change calls for, and flags changes to what defines them."""

import functools
import os
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from sisyphus_agents.config.schema import CheckSetting
from sisyphus_agents.evidence import make, node
from sisyphus_agents.evidence.ecosystems import BY_EXIT_CODE, ECOSYSTEMS, REPORTING, ecosystem_of
from sisyphus_agents.evidence.folder import Commands, Folder, table_in
from sisyphus_agents.evidence.tree import decoded, is_test
from sisyphus_agents.protocol.data import Data
from sisyphus_agents.protocol.errors import UsageError
from sisyphus_agents.workspace.files.globs import matcher

TIMEOUT = 600.0
_KINDS = ("lint", "types", "build", "tests")  # the quickest first
_PROSE = re.compile(r"\.(md|markdown|rst|adoc)$", re.I)
_NOTICE = re.compile(
    r"(^|/)(readme|licen[cs]e|copying|notice|notes|authors|changelog|changes|todo|contributing|agents|claude)"
    r"(\.(md|rst|txt))?$|(^|/)docs?/.*\.(txt|png|jpe?g|gif|svg|webp|pdf)$",
    re.I,
)


class Wanted(Data, frozen=True):
    name: str
    command: str
    cwd: Path
    timeout: float
    configured: bool
    ecosystem: str = ""  # of a detected check


def wanted_checks(
    root: Path, configured: Mapping[str, CheckSetting], changed: Sequence[str], before: Callable[[str], bytes | None]
) -> list[Wanted]:
    """The configured checks that cover a changed file, and detected ones for the files that none covers.

    Paths are from the root. `before` gives a file as it was when the turn started. No change means every check.
    """
    checks, uncovered = [], set(changed)
    for name, setting in configured.items():
        covered = covered_by(name, setting, changed)
        uncovered -= covered
        if covered or not changed:
            checks.append(Wanted(name, setting.command, root, setting.timeout, configured=True))
    if changed or not configured:
        paths = sorted(path for path in uncovered if not is_documentation(path)) if changed else [""]
        taken = {check.name for check in checks} | {check.command for check in checks}
        checks += _detected(root, paths, functools.cache(before), taken)
    return sorted(checks, key=_slowness)


def covered_by(name: str, setting: CheckSetting, changed: Sequence[str]) -> set[str]:
    try:
        patterns = [matcher(one) for path in setting.paths for one in (path, f"{path.rstrip('/')}/**")]
    except ValueError as error:
        raise UsageError(f"checks.{name}.paths: {error}.") from None
    return {path for path in changed if not patterns or any(matches(path) for matches in patterns)}


def is_documentation(path: str) -> bool:
    """Markdown among tests or sources may well be a fixture or a template."""
    in_code = re.search(r"(^|/)(src|tests?|fixtures|testdata|templates)/", path) and not path.startswith("docs/")
    return bool(_NOTICE.search(path) or (_PROSE.search(path) and not in_code))


def _detected(root: Path, paths: list[str], before: Callable[[str], bytes | None], taken: set[str]) -> list[Wanted]:
    @functools.cache
    def offered(folder: Folder, language: str) -> Commands:
        native = ECOSYSTEMS[language].checks(folder) if language in ECOSYSTEMS else {}
        return native | make.checks(folder, native) if native or language == "make" else {}

    def nearest(folder: Folder, own: str) -> list[tuple[Folder, str]]:
        for languages in ([own] if own else [], list(REPORTING), list(BY_EXIT_CODE)):
            for one in folder.upwards() if languages else ():
                if languages[0] in BY_EXIT_CODE and "tests" in offered(one, "make"):  # the Makefile knows better
                    return [(one, "make")]
                if found := [(one, language) for language in languages if offered(one, language)]:
                    return found
                if "tests" in offered(one, "make"):
                    return [(one, "make")]
        return [(one, "make") for one in folder.upwards() if offered(one, "make")][:1]

    starts = dict.fromkeys((os.path.dirname(path), ecosystem_of(path)) for path in paths)
    projects = dict.fromkeys(one for name, own in starts for one in nearest(Folder(root, name, before), own))
    members = [folder for folder, language in projects if language == "node"]
    projects |= dict.fromkeys((one, "node") for folder in members for one in node.dependants(folder))
    checks: dict[tuple[str, str], Wanted] = {}
    for folder, language in projects:
        for kind, command in offered(folder, language).items():
            if (folder.name, command) not in checks and (folder.name or command not in taken):
                name = f"{kind} ({folder.name})" if folder.name else kind
                name = f"{kind} ({folder.name or '.'}, {language})" if name in taken else name
                taken.add(name)
                checks[folder.name, command] = Wanted(name, command, folder.path, TIMEOUT, False, language)
    return list(checks.values())


def _slowness(check: Wanted) -> tuple[int, float]:
    kind = next((n for n, kind in enumerate(_KINDS) if check.name.startswith(kind[:4])), len(_KINDS) - 1)
    return kind, check.timeout


_CONFIGURATION = re.compile(
    r"(GNUm|[Mm])akefile|.*\.mk|conftest\.py|\.?pytest\.(ini|toml)|tox\.ini|noxfile\.py|\.?mypy\.ini|\.?ruff\.toml"
    r"|pyrightconfig\.json|\.coveragerc|(jest|vitest|playwright|eslint|karma)\.(config|conf|setup|workspace)\..*"
    r"|\.(mocharc|eslintrc|eslintignore|golangci).*|tsconfig.*\.json|biome\.jsonc?|\.?clippy\.toml|ty\.toml|\.flake8|\.?pylintrc"
)
_PARTS = {
    "package.json": ("scripts", "jest", "mocha", "ava", "eslintConfig"),
    "pyproject.toml": ("tool.pytest", "tool.mypy", "tool.pyright", "tool.ruff", "tool.coverage", "tool.ty"),
    "Cargo.toml": ("test", "lints", "lib.test", "lib.doctest", "package.autotests", "workspace.lints"),
}


def defines_checks(path: str, old: bytes | None, new: bytes | None) -> str:
    """In words, how a change may alter what the checks do; empty where it cannot."""
    name = os.path.basename(path)
    if _CONFIGURATION.fullmatch(name) or (is_test(path) and re.fullmatch(r"run[_-]?tests?\.\w+", name)):
        verb = "added" if old is None else "deleted" if new is None else "changed"
        return f"{path} was {verb}, and it defines what the checks do"
    if name in (*_PARTS, "setup.cfg"):
        was, now = _parts(name, decoded(old)), _parts(name, decoded(new))
        if parts := [part for part in was | now if was.get(part) != now.get(part)]:
            return f"{path} changed in what defines the checks: {', '.join(parts)}"
    return ""


def _parts(name: str, text: str) -> dict[str, object]:
    if name == "setup.cfg":
        sections = re.findall(r"(?ms)^\[(tool:pytest|mypy[^\]]*|coverage:\w+)\](.*?)(?=^\[|\Z)", text)
        return {section: body.split() for section, body in sections}
    parts: dict[str, object] = {}
    for part in _PARTS[name]:
        *tables, key = part.split(".")
        parts[part] = table_in(name, text, *tables).get(key)
    return parts
