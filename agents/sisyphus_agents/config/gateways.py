"""Notices a gateway that the environment names for a provider which would go to its vendor."""

import os

from sisyphus_agents.config.addresses import without_login
from sisyphus_agents.config.layers import Config
from sisyphus_agents.protocol.errors import SetupNeeded

VARIABLES = {"anthropic": "ANTHROPIC_BASE_URL", "openai": "OPENAI_BASE_URL"}


def unchosen_gateway(config: Config, name: str) -> str | None:
    """The variable's address, until the user has set a `base_url`. Following it unasked would send it the key."""
    if name not in VARIABLES or name in config.addressed:
        return None
    url = os.environ.get(VARIABLES[name], "").strip()
    return url if url and _root(url) != _root(config.settings.providers[name].base_url) else None


def check_gateway(config: Config, name: str) -> None:
    if url := unchosen_gateway(config, name):
        vendor = config.settings.providers[name].base_url
        file = config.places.config / "config.toml"
        raise SetupNeeded(
            f"{VARIABLES[name]} is set, but {name} would send your code to {vendor}. To use the variable's address, "
            f'put base_url = "{without_login(url)}" under [providers.{name}] in {file}. '
            f'To use the vendor, put base_url = "{vendor}" there, or unset the variable.'
        )


def _root(url: str) -> str:
    return url.lower().rstrip("/").removesuffix("/v1")
