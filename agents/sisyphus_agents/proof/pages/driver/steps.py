"""Runs a page script one statement at a time."""

import ast
import io
import re
import time
import traceback
from functools import partial

from playwright.sync_api import Page, expect

from sisyphus_agents.protocol.text import clip, encodable, headline, printable

_SCRIPT_NAME = "<page>"
_STEP_MILLISECONDS = 10_000
_NAVIGATION_MILLISECONDS = 30_000  # a dev server builds the page when it is first asked for it
_HASTY_MILLISECONDS = 1_000
_REST_SECONDS = 5.0
_FAILURE_BYTES = 2_500
_PRINTED_BYTES = 4_000
_ONLY_LOOKS = ("expect(", "assert ", "print(")


class Steps:
    def __init__(self, script: str, page: Page) -> None:
        self._lines = script.split("\n")
        self._remaining = ast.parse(script, _SCRIPT_NAME).body
        self._page = page
        self._printed = io.StringIO()
        self._scope = {"page": page, "expect": expect, "re": re, "print": partial(print, file=self._printed)}
        self._line = 1

    @property
    def current(self) -> str:
        return f"line {self._line}, `{headline(self._lines[self._line - 1], 200)}`"

    @property
    def printed(self) -> str:
        return clip(printable(encodable(self._printed.getvalue())).strip(), _PRINTED_BYTES)

    def run(self) -> str:
        """Run them until one fails, and return how it did; nothing where all pass."""
        self._page.context.set_default_timeout(_STEP_MILLISECONDS)
        self._page.context.set_default_navigation_timeout(_NAVIGATION_MILLISECONDS)
        while self._remaining:
            if failure := self._take(self._remaining.pop(0)):
                return failure
        return ""

    def run_the_rest(self) -> bool:
        """Go on in haste after a failure, and say whether there was more to do.

        That meets the old code's errors on later pages, which would else pass for new ones.
        """
        self._page.context.set_default_timeout(_HASTY_MILLISECONDS)
        deadline = time.monotonic() + _REST_SECONDS
        actions = [statement for statement in self._remaining if not ast.unparse(statement).startswith(_ONLY_LOOKS)]
        for statement in actions:
            if time.monotonic() < deadline:
                self._take(statement)
        return bool(actions)

    def _take(self, statement: ast.stmt) -> str:
        self._line = statement.lineno
        try:
            exec(compile(ast.Module([statement], []), _SCRIPT_NAME, "exec"), self._scope)
        except (Exception, SystemExit) as error:
            frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename == _SCRIPT_NAME]
            self._line = (frames and frames[-1].lineno) or self._line
            message = clip(printable(encodable(f"{type(error).__name__}: {error}")).strip(), _FAILURE_BYTES)
            return f"It failed at {self.current}\n{message}"
        return ""
