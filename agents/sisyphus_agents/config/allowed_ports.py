"""The local ports that the user has let into a project's sandbox from the app. They are kept outside its repository."""

from collections.abc import Collection

from pydantic import ValidationError

from sisyphus_agents.config.files import read_toml, write_toml
from sisyphus_agents.config.places import Places
from sisyphus_agents.config.schema import SandboxGrants
from sisyphus_agents.protocol.errors import UsageError

_FILE = "allowed-ports.toml"


def read_ports(places: Places) -> tuple[int, ...]:
    """Raises UsageError."""
    path = places.project_data / _FILE
    try:
        return SandboxGrants.model_validate(read_toml(path)).ports
    except ValidationError:
        raise UsageError(f"{path} is damaged. Delete it to forget the ports that you allowed.") from None


def save_ports(places: Places, ports: Collection[int]) -> None:
    """Keep these besides those that are kept already. Raises UsageError."""
    write_toml(places.project_data / _FILE, {"ports": sorted({*read_ports(places), *ports})})
