"""The debug log: our own records only, since the HTTP libraries' would hold requests and their headers."""

import logging
import os
from pathlib import Path

from sisyphus_agents.protocol.secret_names import may_be_secret


class _WithoutKeys(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = super().format(record)
        for name, value in os.environ.items():
            if len(value) >= 8 and may_be_secret(name):
                line = line.replace(value, "[hidden]")
        return line


def start(path: Path | None) -> None:
    # With no handler at all, a library's warning would be printed over the screen.
    logging.getLogger().addHandler(logging.NullHandler())
    if path:
        path.touch(mode=0o600)
        handler = logging.FileHandler(path, encoding="utf-8", errors="replace")
        handler.setFormatter(_WithoutKeys("%(asctime)s %(levelname)s %(name)s %(message)s"))
        for name in ("sisyphus_agents", "sisyphus_tui"):
            logging.getLogger(name).addHandler(handler)
            logging.getLogger(name).setLevel(logging.DEBUG)
