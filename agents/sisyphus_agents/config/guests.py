"""Tells a guest from a provider's model, and finds its table and its program."""

import os
import shutil

from sisyphus_agents.config.schema import Guest, Settings
from sisyphus_agents.protocol.errors import UsageError

GUEST = "guest"  # stands where a provider's name would
# What we cannot enforce, to follow "it".
GUEST_LIMITS = "reaches the network, and what it reads goes to its vendor unmasked"


def is_guest(model: str) -> bool:
    """Say whether another program runs this model's loop."""
    return model.partition("/")[0] == GUEST


def guest_name(model: str) -> str:
    """Return the NAME of `guest/NAME` or `guest/NAME/MODEL`."""
    return model.split("/")[1]


def guests_own_model(model: str) -> str:
    """Return the MODEL of `guest/NAME/MODEL`, or nothing where the guest is left to choose."""
    return "/".join(model.split("/")[2:])


def program_of(guest: Guest) -> str | None:
    """Return the path of the guest's program, if it is installed."""
    found = shutil.which(os.path.expanduser(guest.command[0]))
    return os.path.abspath(found) if found else None


def installed_guests(settings: Settings) -> dict[str, Guest]:
    """Return the guests whose program is installed, by their name as a model."""
    return {f"{GUEST}/{name}": guest for name, guest in settings.guests.items() if program_of(guest)}


def require_program(settings: Settings, model: str) -> str:
    """Return the path of a guest's program. Raise UsageError with the remedy if it is missing."""
    name = guest_name(model)
    guest = settings.guests[name]
    if program := program_of(guest):
        return program
    remedy = f"Install it, or correct `command` under [guests.{name}] in config.toml."
    if guest.install:
        remedy = f"Install it with `{guest.install}`."
    raise UsageError(f"{GUEST}/{name} needs the program {guest.command[0]}, which was not found. {remedy}")
