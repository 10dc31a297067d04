"""Turns what a server returns into a result that every provider takes."""

import base64
import json
from collections.abc import Iterable

from mcp import types
from sisyphus_agents.protocol.errors import Refusal
from sisyphus_agents.protocol.limits import RESULT_BYTES
from sisyphus_agents.protocol.messages import Image
from sisyphus_agents.protocol.text import clip, encodable, printable
from sisyphus_agents.tools.base import Result
from sisyphus_agents.tools.read_image import checked_image

IMAGES = 4
Part = types.ContentBlock | types.TextResourceContents | types.BlobResourceContents


def result_of(parts: Iterable[Part], takes_images: bool, structured: object = None, ok: bool = True) -> Result:
    """Blocks, since it decodes images."""
    texts: list[str] = []
    images: list[Image] = []

    def attach(data: str) -> str:
        if not takes_images:
            return "[An image is left out: your model takes no images.]"
        if len(images) == IMAGES:
            return f"[An image is left out: a result holds {IMAGES} at most.]"
        try:
            images.append(checked_image(base64.b64decode(data), "it"))
        except ValueError:
            return "[An image is left out: its data is not base64.]"
        except Refusal as refusal:
            return f"[An image is left out: {refusal}]"
        return "[An image is attached.]"

    for part in parts:
        match part.resource if isinstance(part, types.EmbeddedResource) else part:
            case types.TextContent(text=text):
                texts.append(text)
            case types.ImageContent(data=data):
                texts.append(attach(data))
            case types.TextResourceContents(uri=uri, text=text):
                texts.append(f"[Resource {uri}]\n{text}")
            case types.BlobResourceContents(blob=data, mime_type=str(kind)) if kind.startswith("image/"):
                texts.append(attach(data))
            case types.BlobResourceContents(uri=uri, mime_type=kind):
                texts.append(f"[The resource {uri} is binary ({kind or 'of no stated type'}), and is left out.]")
            case types.ResourceLink(uri=uri, name=name):
                texts.append(f"[Link to the resource {name}: {uri}]")
            case _:
                texts.append("[Audio is left out.]")
    if structured and not _repeats(structured, texts):
        texts.append(json.dumps(structured, ensure_ascii=False))
    text = clip(encodable("\n".join(texts)), RESULT_BYTES, "Ask the tool for a smaller part.")
    return Result(printable(text), ok, tuple(images))


def _repeats(structured: object, texts: list[str]) -> bool:
    """Servers are asked to send structured content as text too, and some wrap a plain value as its `result`."""
    if texts and isinstance(structured, dict) and structured.keys() == {"result"}:
        return True
    try:
        return bool(json.loads("\n".join(texts)) == structured)
    except (ValueError, RecursionError):
        return False
