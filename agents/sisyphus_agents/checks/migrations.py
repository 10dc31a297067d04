"""Finds the check that a project's migrations match its models. `probes/sisyphus_migrations.py` carries it out."""

import re
import shlex
from collections.abc import Callable
from typing import NamedTuple

from sisyphus_agents.checks.folder import Folder
from sisyphus_agents.checks.runners.python.environment import Environment
from sisyphus_agents.checks.runners.python.layout import import_packages
from sisyphus_agents.project.files import content_of, decoded, is_test

_CHECK = "-m sisyphus_migrations"
_PYTHON_PLACE = re.compile(r"(^|/)(models?|migrations|versions)(/.*)?\.py$")
_PYTHON_MODEL = re.compile(
    r"\bmodels\.(Model|\w+Field|ForeignKey)\b|^class \w+\([^)]*\b(\w+\.)?(Model|SQLModel|AbstractUser)\b"
    r"|\b(mapped_column|Column|Table)\(|\bMapped\[|__tablename__",
    re.MULTILINE,
)
_FLASK_APP = re.compile(r"(?m)^(def create_app\(|app(lication)? *= *(\w+\.)?(Flask|create_app)\()")
_PRISMA_SCHEMAS = ("prisma/schema.prisma", "prisma/schema/schema.prisma", "schema.prisma")


class MigrationTool(NamedTuple):
    name: str
    language: str
    command: Callable[[Folder], str]  # gives nothing for a folder that does not use the tool
    is_about_models: Callable[[Folder, str], bool]  # is given the project's top, and a changed file's path


def called_for(top: Folder) -> list[tuple[Folder, MigrationTool]]:
    """Return the tools whose models or migrations have changed, each with its folder.

    With no change to go by, return those that are set up in the top folder.
    """
    if not top.changed:
        return [(top, tool) for tool in _TOOLS if tool.command(top)]
    found = []
    for path in sorted(path for path in top.changed if path.endswith((".py", ".prisma", ".sql"))):
        for tool in _TOOLS:
            folder = _nearest_folder_with(tool, top, path)
            if folder and (folder, tool) not in found and tool.is_about_models(top, path):
                found.append((folder, tool))
    return found


def _nearest_folder_with(tool: MigrationTool, top: Folder, path: str) -> Folder | None:
    start = top if path.startswith("/") else top.at(path.rpartition("/")[0])
    return next((above for above in start.upwards() if above.once(tool.command)), None)


def _django(folder: Folder) -> str:
    return _in_python(folder, "django", "django") if "django" in folder.text("manage.py") else ""


def _alembic(folder: Folder) -> str:
    if folder.has("alembic.ini") or folder.table("pyproject.toml", "tool", "alembic"):
        is_flasks = folder.parent and _uses_flask_migrate(folder.parent)  # which keeps the file among the migrations
        return "" if is_flasks else _in_python(folder, "alembic", "alembic")
    if _uses_flask_migrate(folder):
        return _in_python(folder, "flask_migrate", f"flask {_flask_app(folder)}".strip())
    return ""


def _uses_flask_migrate(folder: Folder) -> bool:
    return "current_app" in folder.text("migrations/env.py")


def _flask_app(folder: Folder) -> str:
    """Return the module that holds the app, where Flask would not find it by itself."""
    if "FLASK_APP" in folder.text(".flaskenv") or folder.has("app.py", "wsgi.py"):
        return ""
    files = {name.removesuffix(".py"): name for name in sorted(folder.names) if name.endswith(".py")}
    files |= {package: f"{package}/__init__.py" for package in import_packages(folder)}
    holders = (module for module, file in files.items() if not is_test(file) and _FLASK_APP.search(folder.text(file)))
    return next(map(shlex.quote, holders), "")


def _in_python(folder: Folder, package: str, arguments: str) -> str:
    environment = folder.once(Environment)
    is_known_to_lack_it = environment.venv and not environment.has(package)
    return "" if is_known_to_lack_it else f"{environment.python} {_CHECK} {arguments}"


def _is_about_python_models(top: Folder, path: str) -> bool:
    if is_test(path) or not path.endswith(".py"):
        return False
    if _PYTHON_PLACE.search(path):
        return True
    return bool(_PYTHON_MODEL.search(top.text(path)) or _PYTHON_MODEL.search(decoded(content_of(top.root / path))))


def _prisma(folder: Folder) -> str:
    """Only SQLite's migrations can run with no server."""
    schema = folder.first(*_PRISMA_SCHEMAS)
    if not (schema and re.search(r'provider\s*=\s*"sqlite"', folder.text(schema)) and folder.which("python3")):
        return ""
    home = schema.rpartition("/")[0]
    places = (f"{home or '.'}/migrations", "prisma/migrations")
    migrations = next((place for place in places if (folder.path / place).is_dir()), "")
    return f"python3 {_CHECK} prisma {home or schema} {migrations}" if migrations else ""


def _is_about_prisma_models(top: Folder, path: str) -> bool:
    return path.endswith((".prisma", "/migration.sql"))


_TOOLS = (
    MigrationTool("Django", "python", _django, _is_about_python_models),
    MigrationTool("Alembic", "python", _alembic, _is_about_python_models),
    MigrationTool("Prisma", "node", _prisma, _is_about_prisma_models),
)
