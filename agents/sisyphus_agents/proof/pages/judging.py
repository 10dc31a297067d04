"""Holds a visit to the new code against one to the old. What a blocked request explains is not the change's fault."""

import re
from typing import Literal
from urllib.parse import urlsplit

from sisyphus_agents.proof.pages.visit import BlockedRequest, PageError, Visit
from sisyphus_agents.protocol.data import Data
from sisyphus_agents.protocol.text import at_most

# A page works without its fonts, pictures and styles.
_NEEDED_KINDS = ("document", "script", "xhr", "fetch", "eventsource", "websocket")
_WANT_OF_A_SCRIPT = re.compile(
    r"^ReferenceError: .* is not defined|^TypeError: .*(of undefined|is not a (function|constructor)|imported module)"
)
_WANT_OF_DATA = re.compile(r"Failed to fetch|Network ?Error", re.IGNORECASE)
_VARYING = re.compile(r"[0-9a-f]{8}-[0-9a-f-]{27}|\d{3,}|(?<=[-.])[\w-]{8,}(?=\.m?js\b)")  # ids, times, bundles' hashes
_HOSTS_NAMED = 3


class Judgement(Data, frozen=True):
    outcome: Literal["passed", "failed", "undecided"]
    why: str = ""  # one sentence, where it did not pass


def judge(new: Visit, old: Visit | None) -> Judgement:
    """Say what a visit shows of the new code. With no visit to the old code, no error is known to be new."""
    if new.ending == "no-browser":
        return Judgement("undecided", "the browser did not start")
    if errors := new_errors(new, old):
        return Judgement("failed", f"the page has a new error: {errors[0].text}")
    if new.ending == "passed":
        return Judgement("passed")
    has_new_server_error = new.has_server_error and not (old and old.has_server_error)
    if (needed := needed_requests(new)) and not has_new_server_error:
        return Judgement("undecided", f"the page needs {hosts_of(needed)}, which the sandbox blocks")
    return Judgement("failed", new.failure.partition("\n")[0])


def new_errors(new: Visit, old: Visit | None) -> list[PageError]:
    """Return the errors that the old code did not have, and that no blocked request explains."""
    if old is None:
        return []
    known = {_identity(error) for error in (*old.errors, *old.errors_after_failure)}
    return [error for error in new.errors if _identity(error) not in known and not is_explained(error, new)]


def is_explained(error: PageError, visit: Visit) -> bool:
    """Say whether an error is of the kind that one of the visit's blocked requests would cause."""
    kinds = {request.kind for request in needed_requests(visit)}
    if "script" in kinds and _WANT_OF_A_SCRIPT.search(error.text):
        return True
    return bool(kinds and _WANT_OF_DATA.search(error.text))


def needed_requests(visit: Visit) -> list[BlockedRequest]:
    """Return the blocked requests that the page may not work without."""
    return [request for request in visit.blocked if request.kind in _NEEDED_KINDS]


def hosts_of(requests: list[BlockedRequest]) -> str:
    hosts = dict.fromkeys(urlsplit(request.url).hostname or request.url for request in requests)
    return ", ".join(at_most(_HOSTS_NAMED, list(hosts)))


def _identity(error: PageError) -> str:
    return _VARYING.sub("", error.text)
