"""What `@path` in a prompt brings along."""

import os
import re
from pathlib import Path

from sisyphus_agents.loop.runtime import Runtime
from sisyphus_agents.protocol.errors import Refusal
from sisyphus_agents.protocol.limits import RESULT_BYTES
from sisyphus_agents.protocol.messages import Image
from sisyphus_agents.tools.read_image import load_image

_MENTION = re.compile(r'(?<!\S)@(?:"([^"\n]{1,1000})"|((?:\\ |\S){1,1000}))')
_IMAGES = (".png", ".jpg", ".jpeg", ".gif", ".webp")
_MOST = 10


def attachments(runtime: Runtime, prompt: str) -> tuple[tuple[Image, ...], list[str]]:
    """The images, and the text of the small files. Any other the agent reads for itself. Raises Refusal."""
    images, texts = [], []
    for name, path in _mentioned(runtime.top.cwd, prompt).items():
        if path.suffix.lower() in _IMAGES:
            if len(images) == _MOST:
                raise Refusal(f"A message takes at most {_MOST} images. Send the rest in another.")
            if not runtime.models.info(runtime.top.model).images:
                raise Refusal(f"{runtime.top.model} takes no images. Choose another model with /model.")
            images.append(load_image(path))
        elif len(texts) < _MOST and _is_attachable(runtime, path) and b"\0" not in (content := path.read_bytes()):
            texts.append(f"The user attached {name}:\n\n{content.decode('utf-8-sig', errors='replace')}")
    return tuple(images), texts


def _is_attachable(runtime: Runtime, path: Path) -> bool:
    # Pasted text can hold a mention too, so only the workspace's own files come along unasked.
    inside = path.resolve().is_relative_to(runtime.workspace.root)
    readable = os.access(path, os.R_OK) and path.stat().st_size <= RESULT_BYTES
    return inside and readable and not runtime.workspace.secrets.is_secret(path)


def _mentioned(cwd: Path, prompt: str) -> dict[str, Path]:
    found = {}
    for quoted, bare in _MENTION.findall(prompt)[:200]:
        for name in [quoted] if quoted else [bare.replace("\\ ", " "), bare.rstrip(".,;:!?)")]:
            if os.path.isfile(path := cwd / os.path.expanduser(name)):
                found[name] = path
                break
    return found
