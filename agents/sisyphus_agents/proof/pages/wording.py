"""Tells a model, or the user, what a visit showed."""

from collections.abc import Sequence

from sisyphus_agents.proof.pages.judging import is_explained, needed_requests, new_errors
from sisyphus_agents.proof.pages.visit import PageError, Visit
from sisyphus_agents.protocol.text import at_most, headline, last_lines

_LISTED = 8
_SERVER_LINES = 25
_BLOCKED = "Blocked, since a page reaches this machine alone. That is no fault of the change"
_FOR_BLOCKED = "If the page needs one, serve a copy from the project, or answer it in the script with page.route()."
_NO_BROWSER = "Chromium did not start. It must start by hand, and be no snap or flatpak."


def describe(visit: Visit, old: Visit | None = None) -> str:
    """Return the account of a visit, the gravest first. With the `old` code's, it marks the errors that are new."""
    if visit.ending == "no-browser":
        return f"{_NO_BROWSER} It said: {headline(visit.failure, 400)}"
    parts = [
        _listed("Page errors", _error_lines(visit, old)),
        _listed("Console errors", visit.console_errors),
        visit.failure,
        _listed("Failed requests", visit.failed_requests),
        _listed(_BLOCKED, [request.url for request in visit.blocked]),
        _FOR_BLOCKED if visit.ending != "passed" and needed_requests(visit) else "",
        _listed("The page did not settle, and was read while these were loading", visit.still_loading),
        _server_output(visit),
        visit.printed and f"The script printed:\n{visit.printed}",
        _page(visit),
    ]
    return "\n".join(filter(None, parts))


def _error_lines(visit: Visit, old: Visit | None) -> list[str]:
    new = new_errors(visit, old)

    def line(error: PageError) -> str:
        words = f"{error.text} (at {error.place})" if error.place else error.text
        if error in new:
            return f"{words}; the old code did not have it"
        if is_explained(error, visit, old):
            return f"{words}; not counted, since a blocked request may cause it"
        return f"{words}; the old code had it too" if old else words

    return [line(error) for error in sorted(visit.errors, key=lambda error: error not in new)]


def _listed(title: str, lines: Sequence[str]) -> str:
    return "\n  ".join([f"{title}:", *at_most(_LISTED, list(lines))]) if lines else ""


def _server_output(visit: Visit) -> str:
    lines = last_lines(visit.server_output, _SERVER_LINES) if visit.has_server_failed else []
    return "\n  ".join(["The server's output ends:", *lines]) if lines else ""


def _page(visit: Visit) -> str:
    if not visit.address:
        return ""
    if visit.address == "about:blank":
        return 'No page was opened. Start the script with page.goto("/").'
    title = f" ({visit.title})" if visit.title else ""
    return f"The page {visit.address}{title} " + (f"reads:\n{visit.text}" if visit.text else "shows no text.")
