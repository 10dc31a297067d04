"""Finds the Python environment that a project's own tools made for it. It runs none of them."""

import base64
import hashlib
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import platformdirs

from sisyphus_agents.project.generated import is_venv


def find_environment(root: Path, cwd: Path) -> Path | None:
    """The nearest. Of several that one tool made, one with pytest comes first."""
    for folder in (one for one in (cwd, *cwd.parents) if one.is_relative_to(root)):
        for source in (_in_project, _of_pdm, _of_poetry, _of_hatch, _of_pipenv, _of_conda, _of_tox):
            with suppress(OSError):  # a tool's folder that cannot be read holds nothing for us
                if found := [place for place in source(folder) if os.path.exists(place / "bin/python")]:
                    return min(found, key=lambda place: not os.path.exists(place / "bin/pytest"))
    return None


def _in_project(folder: Path) -> Iterator[Path]:
    names = (os.environ.get("UV_PROJECT_ENVIRONMENT"), ".venv", "venv", "env", ".env", ".pixi/envs/default")
    yield from (folder / name for name in names if name)


def _of_pdm(folder: Path) -> Iterator[Path]:
    if (place := Path(_text(folder / ".pdm-python").strip()).parent.parent).is_absolute():
        yield from [place] * is_venv(place)


def _of_poetry(folder: Path) -> Iterator[Path]:
    if os.path.exists(folder / "pyproject.toml"):
        cache = Path(os.environ.get("POETRY_CACHE_DIR") or platformdirs.user_cache_path("pypoetry"))
        settings = _text(platformdirs.user_config_path("pypoetry") / "config.toml")
        chosen = re.search(r'(?ms)^\[virtualenvs\][^[]*?^path = "(.*?)"', settings)
        home = Path(os.environ.get("POETRY_VIRTUALENVS_PATH") or (chosen[1] if chosen else cache / "virtualenvs"))
        yield from _latest_first(home.glob(f"*-{_digest(folder)}-py*"))


def _of_hatch(folder: Path) -> Iterator[Path]:
    if os.path.exists(folder / "pyproject.toml"):
        home = Path(os.environ.get("HATCH_DATA_DIR") or platformdirs.user_data_path("hatch"))
        yield from _latest_first(home.glob(f"env/virtual/*/{_digest(folder)}/*"))


def _of_pipenv(folder: Path) -> Iterator[Path]:
    if os.path.exists(folder / "Pipfile"):
        home = Path(os.environ.get("WORKON_HOME") or Path.home() / ".local/share/virtualenvs")
        yield from (note.parent for note in home.glob("*/.project") if _text(note).strip() == str(folder))


def _of_conda(folder: Path) -> Iterator[Path]:
    text = "".join(_text(folder / name) for name in ("environment.yml", "environment.yaml", "environment-dev.yml"))
    if names := re.findall(r"""(?m)^name:\s*["']?([\w.-]+)""", text):
        known = map(Path, _text(Path.home() / ".conda/environments.txt").splitlines())
        yield from (place for place in known if place.name in names)


def _of_tox(folder: Path) -> Iterator[Path]:
    """An environment that the user has activated comes before these, which are only for runs."""
    if not os.environ.get("VIRTUAL_ENV") or not os.path.exists(Path(os.environ["VIRTUAL_ENV"], "bin/pytest")):
        made = (place for name in (".tox", ".nox") for place in folder.glob(f"{name}/*"))
        yield from _latest_first(place for place in made if re.match(r"py|test|\d", place.name))


def _digest(folder: Path) -> str:
    """As Poetry and Hatch name a project's folder."""
    return base64.urlsafe_b64encode(hashlib.sha256(os.fsencode(folder)).digest()).decode()[:8]


def _latest_first(places: Iterator[Path]) -> list[Path]:
    return sorted(places, key=os.path.getmtime, reverse=True)


def _text(path: Path) -> str:
    return path.read_text("utf-8-sig", "replace") if os.path.isfile(path) else ""
