"""What the user is told when a guest fails: what happened, and what to do."""

from acp import PROTOCOL_VERSION, RequestError
from sisyphus_agents.config.guests import guest_name
from sisyphus_agents.config.schema import Guest
from sisyphus_agents.protocol.masking import Mask
from sisyphus_agents.protocol.text import encodable, headline, last_lines, printable
from sisyphus_agents.providers.base import ProviderError
from sisyphus_agents.workspace.secret_values import by_shape

_NOT_SIGNED_IN = RequestError.auth_required().code
_OUT_OF_QUOTA = RequestError.quota_exceeded().code
_OTHER_VERSION = RequestError.unsupported_protocol_version(0, []).code


class Failures:
    """Words the failures of one guest."""

    def __init__(self, model: str, guest: Guest, mask: Mask) -> None:
        self._mask = mask
        self._model = model
        self._guest = guest
        self._table = f"[guests.{guest_name(model)}]"
        self._update = f"Update it with `{guest.install}`" if guest.install else "Update it"

    def ended(self, exit_code: int | None, last_words: str, *, was_working: bool) -> ProviderError:
        how = "closed its output" if exit_code is None else f"exited with code {exit_code}"
        said = self._quoted(" ".join(last_lines(last_words, 4)))
        what = f"{how}. Its last words: {said}." if said else f"{how}."
        if was_working:
            return self._error(f"{what} Its changes so far are kept. Send a message to go on.")
        command = " ".join(self._guest.command)
        return self._error(f"{what} Check that `{command}` runs, and that it is the command that speaks ACP.")

    def garbled(self, sample: str) -> ProviderError:
        remedy = f"{self._update}, or check `command` under {self._table} in config.toml."
        return self._error(f"wrote something that is not ACP: {self._quoted(sample) or 'empty lines'}. {remedy}")

    def silent(self, seconds: float, *, was_working: bool) -> ProviderError:
        remedy = f"Check that `command` under {self._table} starts it in its ACP mode."
        if was_working:
            remedy = "Send a message to go on, or raise limits.stall_seconds."
        return self._error(f"was silent for {seconds:g} seconds, and was stopped. {remedy}")

    def unanswered(self, seconds: float) -> ProviderError:
        remedy = f"Check that `command` under {self._table} starts it in its ACP mode."
        return self._error(f"sent messages but no answer within {seconds:g} seconds, and was stopped. {remedy}")

    def other_version(self, version: object) -> ProviderError:
        what = f"speaks {version} of the ACP protocol, and sisyphus speaks version {PROTOCOL_VERSION}."
        return self._error(f"{what} {self._update}, or update sisyphus.")

    def no_such_model(self, wanted: str, offered: list[str]) -> ProviderError:
        remedy = f"Use one of {', '.join(offered)}." if offered else "It offers no choice, so leave that part out."
        return self._error(f"has no model called {wanted}. {remedy}")

    def gave_up(self) -> ProviderError:
        return self._error("cancelled its own work. Send a message to go on.")

    def declined(self) -> ProviderError:
        return ProviderError("blocked", f"{self._model} declined the request. Put it in other words.")

    def refused(self, error: RequestError) -> ProviderError:
        if error.code == _NOT_SIGNED_IN:
            return self._error(f"is not signed in. {self._sign_in()}")
        if error.code == _OTHER_VERSION:
            return self.other_version("another version")
        reason = self._quoted(f"{error}: {_details(error.data)}" if error.data else str(error))
        if error.code == _OUT_OF_QUOTA:
            return ProviderError("quota", str(self._error(f"has used up its quota: {reason}. Go on later.")))
        return self._error(f"failed: {reason}. Mend that, then send a message to go on.")

    def _sign_in(self) -> str:
        if self._guest.sign_in:
            return f"Run `{self._guest.sign_in}` in a terminal and sign in, then try again."
        return f"Sign in with its own program, and name its `folders` or `env` under {self._table} in config.toml."

    def _quoted(self, printed: str) -> str:
        """Return what the guest printed as part of one line, without any token that it holds."""
        printed = encodable(printed)
        for found in by_shape(printed):
            self._mask.add(found.value, found.name)
        return headline(self._mask.hide(printed), 400).rstrip(".")

    def _error(self, what: str) -> ProviderError:
        return ProviderError("fatal", printable(encodable(f"{self._model} {what}")))


def _details(data: object) -> object:
    return data.get("message") or data.get("details") or data if isinstance(data, dict) else data
