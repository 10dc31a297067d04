"""Carries out the order in the file that it is given, and leaves a visit and a screenshot in the order's folder."""

import os
import sys
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

import msgspec
import psutil
from msgspec.structs import replace

from sisyphus_agents.proof.pages.driver.server import NotListening, Server
from sisyphus_agents.proof.pages.visit import SCREENSHOT_FILE, VISIT_FILE, Order, Visit

_SERVER_SHARE = 0.5  # of the time, so that a slow start leaves some for the steps


class Driver:
    def __init__(self, order: Order) -> None:
        self._order = order
        # Chromium puts a socket there, whose path may have only 108 bytes.
        short_place = "/tmp" if os.access("/tmp", os.W_OK) else None
        self._scratch = tempfile.TemporaryDirectory(prefix="page-", dir=short_place, ignore_cleanup_errors=True)
        self._server = Server(order.serve)
        self._so_far: Callable[[], Visit] = lambda: Visit("no-browser", "It did not start in time.")
        self._visit: Visit | None = None
        self._ending = threading.Lock()

    def run(self) -> NoReturn:
        # A timer, since neither a page's endless loop nor a script's can be asked to stop.
        threading.Timer(self._order.seconds, self._end).start()
        try:
            self._browse()
        except NotListening as reason:
            self._visit = Visit(reason.ending, str(reason))
        except Exception as error:
            self._visit = self._visit or Visit("no-browser", str(error))
        self._end()

    def _browse(self) -> None:
        # These load while the server starts.
        from sisyphus_agents.proof.pages.driver.browser import Tab
        from sisyphus_agents.proof.pages.driver.steps import Steps

        tab = Tab(self._order.browser, self._server.address, Path(self._scratch.name))
        self._server.wait(self._order.seconds * _SERVER_SHARE)
        steps = Steps(self._order.script, tab.page)
        late = f"It ran out of its {self._order.seconds:g} s at"
        self._so_far = lambda: tab.watcher.add_to(Visit("timed-out", f"{late} {steps.current}"))
        failure = steps.run()
        self._visit = tab.watcher.add_to(Visit("failed" if failure else "passed", failure, printed=steps.printed))
        self._visit = tab.look(self._visit, Path(self._order.folder, SCREENSHOT_FILE))
        if failure:
            known = len(tab.watcher.errors)
            if steps.run_the_rest():
                tab.settle()
            self._visit = replace(self._visit, errors_after_failure=tab.watcher.errors[known:])

    def _end(self) -> NoReturn:
        with self._ending:
            visit = replace(self._visit or self._so_far(), server_output=self._server.output)
            Path(self._order.folder, VISIT_FILE).write_bytes(msgspec.json.encode(visit))
            _print_faults(visit)
            for child in psutil.Process().children(recursive=True):
                with suppress(psutil.Error):
                    child.kill()
            self._scratch.cleanup()
            os._exit(0 if visit.ending == "passed" else 1)


def _print_faults(visit: Visit) -> None:
    """The shell reads a command's output for signs that the sandbox was in its way."""
    server_output = visit.server_output if visit.has_server_failed else ""
    os.write(1, "\n".join([server_output, *visit.failed_requests]).encode())


if __name__ == "__main__":
    Driver(msgspec.json.decode(Path(sys.argv[1]).read_bytes(), type=Order)).run()
