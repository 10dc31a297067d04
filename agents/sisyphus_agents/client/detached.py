"""Starts work that nobody watches."""

from msgspec.structs import replace

from sisyphus_agents.client.client import Client
from sisyphus_agents.config.options import Options
from sisyphus_agents.protocol.commands import Command
from sisyphus_agents.protocol.errors import UsageError


async def start_detached(options: Options, command: Command) -> str:
    """Gives the session's id. Raises UsageError or Refusal."""
    client = await Client.opened(replace(options, watch=True, detached=True))
    try:
        if client.unapplied:
            raise UsageError(f"{client.unapplied} Leave that out, or `sisyphus wait {client.id}` first.")
        await client.submit(command)
    finally:
        await client.close(stop=False)
    return client.id
