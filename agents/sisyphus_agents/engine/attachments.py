"""What a prompt brings along: its images, and the files that it names as `@path`."""

import base64
import contextlib
import os
import re
from pathlib import Path

from sisyphus_agents.loop.agent import Agent
from sisyphus_agents.loop.runtime import Runtime
from sisyphus_agents.protocol.commands import Prompt
from sisyphus_agents.protocol.errors import Refusal
from sisyphus_agents.protocol.limits import RESULT_BYTES
from sisyphus_agents.protocol.messages import Image
from sisyphus_agents.tools.read_image import checked_image, load_image
from sisyphus_agents.workspace.files.lookalikes import as_on_disk
from sisyphus_agents.workspace.files.notebook import text_file

_MENTION = re.compile(r'(?<!\S)@(?:"([^"\n]{1,1000})"|((?:\\ |\S){1,1000}))')
_IMAGES = (".png", ".jpg", ".jpeg", ".gif", ".webp")
_MOST = 10


def attachments(runtime: Runtime, reader: Agent, prompt: Prompt) -> tuple[tuple[Image, ...], list[str]]:
    """Return a prompt's images, and the text of the small files that it mentions with `@`. Raises Refusal."""
    workspace = runtime.workspace
    mentioned = {
        name: path
        for name, path in _mentioned(runtime.top.cwd, prompt.text).items()
        if not workspace.secrets.denied.covers(path, workspace.root)
    }
    pictures = [path for path in mentioned.values() if path.suffix.lower() in _IMAGES]
    image_count = len(pictures) + len(prompt.images)
    if image_count > _MOST:
        raise Refusal(f"A message takes at most {_MOST} images. Send the rest in another.")
    if image_count and not runtime.models.info(reader.model).images:
        raise Refusal(f"{reader.model} takes no images. Choose another model with /model.")
    texts: list[str] = []
    for name, path in mentioned.items():
        if path in pictures or len(texts) == _MOST or not _is_attachable(runtime, path):
            continue  # the agent reads it for itself
        workspace.secrets.sources.learn_file(path)
        with contextlib.suppress(ValueError):  # a binary file
            texts.append(f"The user attached {name}:\n\n{text_file(name, path.read_bytes()).noted(name)}")
    return (*map(_checked, prompt.images), *map(load_image, pictures)), texts


def _checked(image: Image) -> Image:
    try:
        content = base64.b64decode(image.data)
    except ValueError:
        raise Refusal("The attached image's data is not base64.") from None
    return checked_image(content, "The attached image")


def _is_attachable(runtime: Runtime, path: Path) -> bool:
    # Pasted text can hold a mention too, so only the workspace's own files come along unasked.
    inside = path.resolve().is_relative_to(runtime.workspace.root)
    readable = os.access(path, os.R_OK) and path.stat().st_size <= RESULT_BYTES
    return inside and readable and not runtime.workspace.secrets.is_secret(path)


def _mentioned(cwd: Path, prompt: str) -> dict[str, Path]:
    found = {}
    for quoted, bare in _MENTION.findall(prompt)[:200]:
        for name in [quoted] if quoted else [bare.replace("\\ ", " "), bare.rstrip(".,;:!?)")]:
            if os.path.isfile(path := as_on_disk(cwd / os.path.expanduser(name))):
                found[name] = path
                break
    return found
