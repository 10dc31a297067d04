"""Merges the settings: the built-in ones, the user's file, choices made in the app, then a trusted project's.

Nothing is validated here, so the app can draw its first frame without loading pydantic.
"""

from functools import reduce
from pathlib import Path
from typing import Any, TypeVar

from sisyphus_agents.config.files import read_toml, write_toml
from sisyphus_agents.config.options import Options
from sisyphus_agents.config.places import Places
from sisyphus_agents.config.tables import Tree, merged, nested
from sisyphus_agents.config.trust import is_trusted, left_by_commands, own_settings
from sisyphus_agents.protocol.data import Data
from sisyphus_agents.protocol.errors import UsageError

BUILT_IN = Path(__file__).with_name("providers.toml")
_BUILT_IN_GUESTS = Path(__file__).with_name("guests.toml")
DEFAULT_PRESET = "sisyphus"

T = TypeVar("T")


class Sources(Data, frozen=True):
    places: Places
    layers: dict[Path, Tree]  # the weakest first
    values: Tree
    trusted: bool
    ignored: tuple[str, ...]  # the project's own settings, while it is not trusted
    warnings: tuple[str, ...]

    def get(self, *key: str, default: T) -> T:
        """A value of the wrong type counts as unset. Opening a session reports it."""
        value = _lookup(self.values, key)
        return value if isinstance(value, type(default)) else default

    def file_of(self, key: tuple[str | int, ...]) -> Path:
        """The topmost file that sets the key, or failing that the table around it."""
        setting = [path for path, tree in self.layers.items() if _lookup(tree, key) is not None]
        return setting[-1] if setting else self.file_of(key[:-1])


def read_sources(options: Options) -> Sources:
    places = Places.find(options.cwd, options.home)
    trusted = options.trust or is_trusted(places)
    written = read_toml(places.config / "config.toml")
    layers = {path: read_toml(path) for path in (BUILT_IN, _BUILT_IN_GUESTS)}
    layers[places.config / "config.toml"] = written
    layers[_choices_file(places)] = _choices(places, written)
    warnings = []
    if trusted and not options.trust and (left := left_by_commands(places)):
        trusted = False
        warnings.append(
            f"{', '.join(left)} appeared while a command was writing. Read it, then /trust the folder again."
        )
    if trusted and places.project_config != places.config:
        project_file = places.project_config / "config.toml"
        layers[project_file] = read_toml(project_file)
        for table, noun in (("providers", "provider"), ("guests", "guest")):  # each decides where a key goes
            if layers[project_file].pop(table, None):
                warnings.append(f"{project_file}: [{table}] is ignored. Only your own config.toml can set a {noun}.")
    ignored = () if trusted else own_settings(places)
    return Sources(places, layers, reduce(merged, layers.values()), trusted, ignored, tuple(warnings))


def built_in_guests() -> set[str]:
    return set(read_toml(_BUILT_IN_GUESTS)["guests"])


def save_choice(places: Places, key: tuple[str, ...], value: object) -> None:
    """Keeps a choice made in the app apart from config.toml. It holds until that key is edited there."""
    choice = {"key": list(key), "value": value}
    if (written := _lookup(read_toml(places.config / "config.toml"), key)) is not None:
        choice["instead_of"] = written
    others = [other for other in _saved(places) if other["key"] != choice["key"]]
    write_toml(_choices_file(places), {"choice": [*others, choice]})


def _choices_file(places: Places) -> Path:
    return places.config / "choices.toml"


def _saved(places: Places) -> list[Tree]:
    saved = read_toml(_choices_file(places)).get("choice", [])
    if not all(isinstance(one, dict) and one.get("key") and "value" in one for one in saved):
        raise UsageError(f"{_choices_file(places)} is damaged. Delete it to forget the choices made in the app.")
    return list(saved)


def _choices(places: Places, written: Tree) -> Tree:
    tree: Tree = {}
    for choice in _saved(places):
        if _lookup(written, choice["key"]) == choice.get("instead_of"):
            tree = merged(tree, nested(choice["key"], choice["value"]))
    return tree


def _lookup(tree: Any, key: tuple[str | int, ...]) -> Any:
    return reduce(lambda node, part: node.get(part) if isinstance(node, dict) else None, key, tree)
