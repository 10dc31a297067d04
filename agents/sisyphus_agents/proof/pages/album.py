"""Keeps screenshots as files, each under the hash of its content."""

import hashlib
import time
from contextlib import suppress
from pathlib import Path

from sisyphus_agents.config.files import write_atomically
from sisyphus_agents.proof.site import Site

_STALE_SECONDS = 7 * 24 * 3600


def keep(site: Site, screenshot: bytes) -> str:
    """Return the path of the file; nothing where there is no screenshot. Blocks, and raises OSError."""
    if not screenshot:
        return ""
    of_no_session = site.data / "screenshots"
    _drop_stale(of_no_session)
    path = (site.screenshots or of_no_session) / f"{hashlib.sha256(screenshot).hexdigest()[:12]}.png"
    write_atomically(path, screenshot, mode=0o600)
    return str(path)


def _drop_stale(folder: Path) -> None:
    for path in folder.glob("*.png"):
        with suppress(OSError):
            if path.stat().st_mtime < time.time() - _STALE_SECONDS:
                path.unlink()
