"""The checks that the user has added, changed or dropped for a project. They are kept outside its repository."""

import msgspec

from sisyphus_agents.config.files import read_toml, write_toml
from sisyphus_agents.config.places import Places
from sisyphus_agents.protocol.data import Data
from sisyphus_agents.protocol.errors import UsageError

_FILE = "chosen-checks.toml"


class CheckChoice(Data, frozen=True):
    command: str  # empty where it is dropped
    is_added: bool = False  # else it takes the place of the check that has its name
    paths: tuple[str, ...] = ()
    reason: str = ""


def read_choices(places: Places) -> dict[str, CheckChoice]:
    path = places.project_data / _FILE
    try:
        return msgspec.convert(read_toml(path), dict[str, CheckChoice])
    except msgspec.ValidationError as error:
        raise UsageError(f"{path} is damaged: {error}. Mend or delete it.") from None


def save_choice(places: Places, name: str, choice: CheckChoice | None) -> None:
    """None forgets it."""
    choices = {key: one for key, one in (read_choices(places) | {name: choice}).items() if one}
    write_toml(places.project_data / _FILE, msgspec.to_builtins(choices))
