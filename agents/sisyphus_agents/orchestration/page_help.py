"""What agents are given about pages: how to write one, how the app starts, and the screenshots."""

import asyncio
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from sisyphus_agents.checks.folder import top_folder
from sisyphus_agents.loop import wording
from sisyphus_agents.loop.runtime import Runtime
from sisyphus_agents.proof.pages.starting import how_it_starts
from sisyphus_agents.protocol.errors import Refusal
from sisyphus_agents.protocol.messages import Image
from sisyphus_agents.protocol.proof import Finding
from sisyphus_agents.tools.read_image import load_image

_MOST_PICTURES = 2
_GUIDE = """\
For what a user sees or does on a page, give `serve` and `page` in place of `command`. `bash` takes them too, and \
shows you the page. Each run has 90 s, and a fresh copy of the project and of its local database.
- `serve` starts the app on $PORT and keeps running. It first applies the migrations, since the change may add one, \
and makes any user or data that the page needs. Serve the sources, never an earlier build. \
`.env` files are hidden, so set any variable that the app needs.
- `page` is synchronous Playwright for Python, with `page`, `expect` and `re` in scope. Start with page.goto("/"), and \
log in as a user would. Find things by their role, label or text, and never by markup that the author has yet to write.
- An uncaught error that the old code did not have fails the example by itself. Nothing loads from another machine."""


def app_section(folder: Path) -> str:
    """Return what the tester must know of the web app in a folder; nothing where there is none. Blocks."""
    statements = how_it_starts(top_folder(folder))
    return f"What the project says of starting it:\n{wording.bullets(statements)}\n\n{_GUIDE}" if statements else ""


async def pictures_of_unmet(runtime: Runtime, findings: Sequence[Finding]) -> tuple[Image, ...]:
    """Return the screenshots of the pages that fail by these findings, if the top agent's model sees images."""
    proof = runtime.state.evidence.proof
    if not (proof and runtime.models.info(runtime.top.current_model).images):
        return ()
    ids = {finding.id for finding in findings}
    return await asyncio.to_thread(
        pictures, [example.screenshot for example in proof.examples if example.finding in ids]
    )


def pictures(screenshots: Iterable[str]) -> tuple[Image, ...]:
    """Return the first few as a model takes them. One that is gone is left out. Blocks."""
    images = []
    for path in list(dict.fromkeys(filter(None, screenshots)))[:_MOST_PICTURES]:
        with suppress(Refusal, OSError):
            images.append(load_image(Path(path)))
    return tuple(images)
