"""Holds a visit to the new code against one to the old. What a blocked request explains is not the change's fault."""

import re
from typing import Literal
from urllib.parse import urlsplit

from sisyphus_agents.proof.pages.visit import BlockedRequest, PageError, Visit
from sisyphus_agents.protocol.data import Data
from sisyphus_agents.protocol.text import at_most

# A page works without its fonts, pictures and styles.
_NEEDED_KINDS = ("document", "script", "xhr", "fetch", "eventsource", "websocket")
_MISSING_NAME = re.compile(r"([\w$]+) is not (?:defined|a function|a constructor)")
_MISSING_OBJECT = re.compile(r"properties of undefined|imported module")
_SHORT_NAME = 2  # as libraries have them: $, _, d3
_WANT_OF_DATA = re.compile(r"Failed to fetch|Network ?Error", re.IGNORECASE)
_VARYING = re.compile(r"[0-9a-f]{8}-[0-9a-f-]{27}|\d{3,}|(?<=[-.])[\w-]{8,}(?=\.m?js\b)")  # ids, times, bundles' hashes
_HOSTS_NAMED = 3


class Judgement(Data, frozen=True):
    outcome: Literal["new error", "undecided", "by its steps"]
    why: str = ""  # it is undecided


def judge(new: Visit, old: Visit) -> Judgement:
    """Say whether anything but its own steps decides a visit to the new code."""
    if new_errors(new, old):
        return Judgement("new error")
    if new.ending == old.ending == "no-server":
        return Judgement("undecided", f"it starts no server on the old code or the new. {new.failure.rstrip('.')}")
    has_new_server_error = new.has_server_error and not old.has_server_error
    if new.ending == "passed" or has_new_server_error:
        return Judgement("by its steps")
    done_without = old.blocked if old.ending == "passed" else ()
    if needed := [request for request in needed_requests(new) if request not in done_without]:
        why = f"its steps fail, and the sandbox blocks {_hosts_of(needed)}; serve what the page needs from the project"
        return Judgement("undecided", why)
    return Judgement("by its steps")


def new_errors(new: Visit, old: Visit | None) -> list[PageError]:
    """Return the errors that the old code did not have, and that no blocked request explains."""
    if old is None:
        return []
    known = {_identity(error) for error in (*old.errors, *old.errors_after_failure)}
    return [error for error in new.errors if _identity(error) not in known and not is_explained(error, new, old)]


def is_explained(error: PageError, visit: Visit, old: Visit | None) -> bool:
    """Say whether one of a visit's blocked requests is likely to have caused an error."""
    needed = needed_requests(visit)
    if needed and _WANT_OF_DATA.search(error.text):
        return True
    scripts = [request for request in needed if request.kind == "script"]
    missing = _MISSING_NAME.search(error.text)
    if old and any(script not in old.blocked for script in scripts):  # the change brings it in order to use it
        return bool(missing or _MISSING_OBJECT.search(error.text))
    # On a page that had its libraries already, any other name is more likely a slip of the change's.
    return missing is not None and any(_may_define(script, missing[1]) for script in scripts)


def _may_define(script: BlockedRequest, name: str) -> bool:
    return len(name) <= _SHORT_NAME or name.lower() in script.url.lower().replace("-", "")


def needed_requests(visit: Visit) -> list[BlockedRequest]:
    """Return the blocked requests that the page may not work without."""
    return [request for request in visit.blocked if request.kind in _NEEDED_KINDS]


def _hosts_of(requests: list[BlockedRequest]) -> str:
    hosts = dict.fromkeys(urlsplit(request.url).hostname or request.url for request in requests)
    return ", ".join(at_most(_HOSTS_NAMED, list(hosts)))


def _identity(error: PageError) -> str:
    return _VARYING.sub("", error.text)
