"""Finds and saves providers' keys."""

import os
from contextlib import suppress

from sisyphus_agents.config.files import read_toml, write_toml
from sisyphus_agents.config.places import Places
from sisyphus_agents.config.schema import Provider
from sisyphus_agents.protocol.errors import UsageError

SERVICE = "sisyphus-tui"
IN_KEYRING = {"keyring": True}  # stands in the key file for a key that the keyring holds


def find_key(places: Places, name: str, provider: Provider) -> str | None:
    """From the environment, else the key file, else the keyring, which can block."""
    if key := os.environ.get(provider.api_key_env, "").strip():
        return key
    saved = read_toml(places.key_file).get(name, "")
    if saved == IN_KEYRING:
        import keyring.errors

        try:
            return keyring.get_password(SERVICE, _account(places, name))
        except keyring.errors.KeyringError:
            return None
    if not isinstance(saved, str):
        raise UsageError(f'{places.key_file}: {name} must be written {name} = "KEY".')
    return saved.strip() or None


def save_key(places: Places, name: str, key: str) -> str:
    """Returns where the key went, in words."""
    import keyring.errors

    key, others = key.strip(), read_toml(places.key_file)
    check_key(name, key)
    with suppress(keyring.errors.KeyringError):
        keyring.set_password(SERVICE, _account(places, name), key)
        # Some backends take a key and keep nothing.
        if keyring.get_password(SERVICE, _account(places, name)) == key:
            write_toml(places.key_file, others | {name: IN_KEYRING})
            return "the system keyring"
    write_toml(places.key_file, others | {name: key})
    return str(places.key_file)


def check_key(name: str, key: str) -> None:
    if not (key and key.isascii() and key.isprintable()):
        raise UsageError(f"The key for {name} is empty or holds a character that no key has. Copy it again.")


def _account(places: Places, name: str) -> str:
    # Two homes may give one name to different hosts.
    return f"{name} ({places.config})"
