"""What a provider's requests are signed with: its key, from wherever it is kept, and its headers."""

import asyncio
import os
import signal
from asyncio.subprocess import DEVNULL
from contextlib import suppress
from pathlib import Path

from sisyphus_agents.config.keys import check_key, find_key
from sisyphus_agents.config.layers import Config
from sisyphus_agents.config.variables import Filler
from sisyphus_agents.git.variables import without_repository
from sisyphus_agents.protocol.errors import SetupNeeded, UsageError
from sisyphus_agents.protocol.secret_names import may_be_secret
from sisyphus_agents.protocol.text import headline
from sisyphus_agents.workspace.processes.piped import start_piped

COMMAND_SECONDS = 60


class Credentials:
    def __init__(self, config: Config, trial_keys: dict[str, str]) -> None:
        self._places, self._providers, self._trial_keys = config.places, config.settings.providers, trial_keys
        self._printed: dict[str, str] = {}  # by provider, what its command gave
        self._mask, self._in_use = config.mask, config.keys_in_use

    async def key(self, name: str) -> str | None:
        """Raises UsageError where one is needed and there is none."""
        provider, key = self._providers[name], self._trial_keys.get(name) or self._printed.get(name)
        if not key and provider.api_key_command:
            key = self._printed[name] = await _printed_key(name, provider.api_key_command, self._places.config)
        if key := key or await asyncio.to_thread(find_key, self._places, name, provider):
            self._keep_secret(key)
            check_key(name, key)
        elif provider.api_key_env:
            raise SetupNeeded(
                f"There is no key for {provider.title or name}. Set {provider.api_key_env}, "
                f'or add the line {name} = "KEY" to {self._places.key_file}.'
            )
        return key

    def forget(self, name: str) -> None:
        self._printed.pop(name, None)

    def headers(self, name: str) -> dict[str, str]:
        filled = {}
        for header, text in self._providers[name].headers.items():
            filler = Filler(os.environ)
            value = filled[header] = filler.fill(text).strip()
            where = f"The header {header} of [providers.{name}]"
            if filler.missing:
                raise UsageError(f"{where} wants ${{{filler.missing[0]}}}, which is not set. Set it, and start again.")
            if not (value.isascii() and value.isprintable()):
                raise UsageError(f"{where} holds a line break or a character outside ASCII. Take it out.")
            if any(map(may_be_secret, [header, *filler.used])):
                for secret in filler.used.values() or value.split()[-1:]:
                    self._keep_secret(secret.strip())
        return filled

    def remedy(self, name: str) -> str:
        """For a key that was refused."""
        provider = self._providers[name]
        if provider.api_key_command:
            return f"Check the key that the api_key_command of [providers.{name}] prints."
        if provider.cloud and not provider.api_key_env:
            return f"Sign in with your cloud's own tool, and check that this account may use the model on {name}."
        return f"Check the key in {provider.api_key_env or f'the api_key_env of [providers.{name}]'}, or the saved one."

    def _keep_secret(self, key: str) -> None:
        self._mask.add(key)
        self._in_use.add(key)


async def _printed_key(name: str, command: str, folder: Path) -> str:
    """It runs in the config folder, so that no file of a project can stand in for a program that it names."""
    what = f"The api_key_command of [providers.{name}]"
    try:
        child = await start_piped(["/bin/sh", "-c", command], folder, without_repository(os.environ), stdin=DEVNULL)
    except (OSError, ValueError) as error:
        raise UsageError(f"{what} cannot be started: {error}.") from None
    try:
        async with asyncio.timeout(COMMAND_SECONDS):
            out, err = await child.communicate()
    except TimeoutError:
        raise UsageError(f"{what} did not end within {COMMAND_SECONDS} s. It cannot ask you for input.") from None
    finally:
        if child.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGKILL)
            with suppress(TimeoutError):  # this waits for the pipes too, which a detached helper may keep open
                async with asyncio.timeout(1):
                    await child.wait()
    key = out.decode("utf-8-sig", "replace").strip()
    if child.returncode:
        said = err.decode(errors="replace")
        last = (said.replace(key, "[key]") if key else said).strip().rpartition("\n")[2]
        raise UsageError(f"{what} failed with code {child.returncode}{f': {headline(last, 200)}' if last else '.'}")
    if not key or len(key.split()) > 1:
        raise UsageError(f"{what} must print the key alone, but printed {'more' if key else 'nothing'}.")
    return key
