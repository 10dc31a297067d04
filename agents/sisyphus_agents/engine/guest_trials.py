"""Tries guests outside any session, for the set-up and for `doctor`."""

import asyncio
from collections.abc import Sequence

from sisyphus_agents.config.guests import GUEST, guest_name, installed_guests
from sisyphus_agents.config.layers import Config
from sisyphus_agents.config.sources import built_in_guests
from sisyphus_agents.protocol.data import Data
from sisyphus_agents.protocol.errors import UsageError
from sisyphus_agents.protocol.text import encodable, headline
from sisyphus_agents.providers.base import ProviderError
from sisyphus_agents.workspace.secrets import Secrets
from sisyphus_agents.workspace.shell import Shell

_LONGEST_SILENCE = 30.0  # seconds, since someone waits for `doctor`


class GuestTrial(Data, frozen=True):
    text: str
    works: bool
    is_wanted: bool  # the user's settings name it, and it is not merely installed


async def ask_guest_if_ready(config: Config, model: str) -> None:
    """Send one tiny prompt, since some guests say only then that they are not signed in. Raise UsageError."""
    from sisyphus_agents.guests.errands import ask_once

    shell = Shell(config, Secrets(config), config.places.root)
    try:
        await ask_once(config, shell, model, config.places.cwd, "Ready? Answer in one word, and use no tool.")
    except ProviderError as error:
        raise UsageError(str(error)) from None
    finally:
        await shell.close()


async def try_guests(config: Config, shell: Shell, named: Sequence[str]) -> list[GuestTrial]:
    """Open a session with each guest that is named, has a table of the user's or is installed. That costs nothing."""
    settings = config.settings
    with_a_table = [f"{GUEST}/{name}" for name in settings.guests.keys() - built_in_guests()]
    tried = set(map(guest_name, named))
    others = [model for model in (*sorted(with_a_table), *installed_guests(settings)) if guest_name(model) not in tried]
    wanted = {*named, *with_a_table}
    models = dict.fromkeys([*named, *others])
    return await asyncio.gather(*(_try(config, shell, model, model in wanted) for model in models))


async def _try(config: Config, shell: Shell, model: str, is_wanted: bool) -> GuestTrial:
    from sisyphus_agents.guests.errands import introduce

    try:
        program = await introduce(config, shell, model, _LONGEST_SILENCE)
    except ProviderError as error:
        return GuestTrial(str(error), works=False, is_wanted=is_wanted)
    who = f" ({headline(encodable(program))})" if program else ""
    text = f"{model}{who} opens a session. Whether it is signed in may show only at its first prompt."
    return GuestTrial(text, works=True, is_wanted=is_wanted)
