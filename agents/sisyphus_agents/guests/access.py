"""Turns a guest's table into what its program may reach."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from sisyphus_agents.config.guests import guest_name
from sisyphus_agents.config.layers import Config
from sisyphus_agents.config.paths import real_path
from sisyphus_agents.config.variables import Filler
from sisyphus_agents.providers.base import ProviderError
from sisyphus_agents.workspace.confinement import Confinement, GuestAccess

_KEY_SETTING = re.compile(r"""\benv_key[ \t]*=[ \t]*["'](\w+)["']""")
_COMMENT = re.compile(r"#.*")


def confinement_of(config: Config, model: str, *, writes: bool, sandboxed: bool = True) -> Confinement:
    """Return the confinement for a guest's program. `writes` says whether it may change the workspace.

    Raises ProviderError.
    """
    guests = config.settings.guests
    guest = guests[guest_name(model)]
    places = config.places
    folders = tuple(map(_path, guest.folders))
    access = GuestAccess(
        variables=(*guest.env, *_variables_named_in(guest.env_named_in, folders)),
        folders=folders,
        state=guest.state,
        private=guest.private,
        settings=guest.settings,
        copied=tuple(map(_path, guest.copied)),
        # One guest must not leave a hook for another either.
        project_settings=tuple(name for other in guests.values() for name in other.project_settings),
        closed=tuple(map(real_path, (places.config, places.data, places.key_file))),
    )
    # It can search without telling us, so it sees no file that a deny rule covers.
    return Confinement(sandboxed=sandboxed, writes=writes, searches=True, guest=access)


def _variables_named_in(name: str, folders: Sequence[Path]) -> list[str]:
    """Return the variables that the guest's settings name as the keys of its providers."""
    variables = []
    for file in (folder / name for folder in folders):
        if file.is_file():
            with suppress(OSError):  # the guest reports that itself
                variables += _KEY_SETTING.findall(_COMMENT.sub("", file.read_text(errors="replace")))
    return variables


def _path(written: str) -> Path:
    """Fill in a path. An empty variable counts as unset, since it could leave the whole home folder to be opened."""
    filler = Filler({name: value for name, value in os.environ.items() if value})
    filled = filler.fill(written)
    if filler.missing:
        remedy = "Set it, or give it a default in config.toml, as in ${NAME:-~/.folder}."
        raise ProviderError("fatal", f"A guest's path needs ${{{filler.missing[0]}}}, which is not set. {remedy}")
    return real_path(Path.home() / os.path.expanduser(filled))
