"""What the driver is asked to do, and what it saw."""

from typing import Literal

from sisyphus_agents.protocol.data import Data

VISIT_FILE = "visit.json"
SCREENSHOT_FILE = "screenshot.png"
Ending = Literal[
    "passed",
    "failed",
    "timed-out",
    "server-crashed",  # before it listened
    "no-server",  # nothing listened on $PORT, for a reason that may well lie in `serve`
    "no-browser",
]


class Order(Data, frozen=True):
    serve: str
    script: str
    browser: str  # the path of its program
    folder: str  # for the visit and the screenshot
    seconds: float  # for all of it


class PageError(Data, frozen=True):
    """An exception that nothing caught, or a script of the app's that did not load."""

    text: str
    place: str = ""


class BlockedRequest(Data, frozen=True):
    """A request for something that is not on this machine."""

    url: str
    kind: str  # as the browser calls it, such as "script" or "font"


class Visit(Data, frozen=True):
    """The app's own addresses are given from their first slash, so that two visits can be compared."""

    ending: Ending
    failure: str = ""  # why it did not pass
    address: str = ""
    title: str = ""
    text: str = ""
    errors: tuple[PageError, ...] = ()
    errors_after_failure: tuple[PageError, ...] = ()  # met in the steps that follow the one that failed
    console_errors: tuple[str, ...] = ()
    failed_requests: tuple[str, ...] = ()
    has_server_error: bool = False  # the app answered with a status of 500 or more, or stopped answering
    blocked: tuple[BlockedRequest, ...] = ()
    still_loading: tuple[str, ...] = ()
    server_output: str = ""  # its end
    printed: str = ""  # by the script

    @property
    def has_server_failed(self) -> bool:
        return self.ending in ("server-crashed", "no-server") or self.has_server_error
