"""Tells which changes may alter what the checks do."""

import os
import re

from sisyphus_agents.checks.folder import table_in
from sisyphus_agents.project.files import decoded, is_test

_CONFIGURATION = re.compile(
    r"(GNUm|[Mm])akefile|.*\.mk|conftest\.py|\.?pytest\.(ini|toml)|tox\.ini|noxfile\.py|\.?mypy\.ini|\.?ruff\.toml"
    r"|pyrightconfig\.json|\.coveragerc|(jest|vitest|playwright|eslint|karma)\.(config|conf|setup|workspace)\..*"
    r"|\.(mocharc|eslintrc|eslintignore|golangci).*|tsconfig.*\.json|biome\.jsonc?|\.?clippy\.toml|ty\.toml|\.flake8|\.?pylintrc"
    r"|\.?[Jj]ustfile|[Tt]askfile\..*ml|Rakefile|\.rspec|phpunit\..*|bunfig\.toml|.*\.runsettings"
)
_PARTS = {
    "package.json": ("scripts", "jest", "mocha", "ava", "eslintConfig"),
    "pyproject.toml": ("tool.pytest", "tool.mypy", "tool.pyright", "tool.ruff", "tool.coverage", "tool.ty"),
    "composer.json": ("scripts",),
    "deno.json": ("tasks", "test", "exclude"),
    "Cargo.toml": (
        "test",
        "lints",
        "lib.test",
        "lib.doctest",
        "package.autotests",
        "workspace.lints",
        "profile.dev",
        "profile.test",
    ),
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
