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
    """Return a server's parts as one text and a few images. It blocks, since it decodes the images."""
    texts: list[str] = []
    images: list[Image] = []
    for part in parts:
        content = part.resource if isinstance(part, types.EmbeddedResource) else part
        image_data = _image_data(content)
        if image_data is None:
            texts.append(_as_text(content))
        elif takes_images:
            texts.append(_attach(image_data, images))
        else:
            texts.append("[An image is left out: your model takes no images.]")
    if structured and not _repeats(structured, texts):
        texts.append(json.dumps(structured, ensure_ascii=False))
    text = clip(encodable("\n".join(texts)), RESULT_BYTES, "Ask the tool for a smaller part.")
    return Result(printable(text), ok, tuple(images))


def _image_data(content: Part) -> str | None:
    match content:
        case types.ImageContent():
            return content.data
        case types.BlobResourceContents(mime_type=str(kind)) if kind.startswith("image/"):
            return content.blob
    return None


def _as_text(content: Part) -> str:
    match content:
        case types.TextContent(text=text):
            return text
        case types.TextResourceContents(uri=uri, text=text):
            return f"[Resource {uri}]\n{text}"
        case types.BlobResourceContents(uri=uri, mime_type=kind):
            return f"[The resource {uri} is binary ({kind or 'of no stated type'}), and is left out.]"
        case types.ResourceLink(uri=uri, name=name):
            return f"[Link to the resource {name}: {uri}]"
    return "[Audio is left out.]"


def _attach(data: str, images: list[Image]) -> str:
    """Add an image to `images` if it can go along, and return the words that stand in its place in the text."""
    if len(images) == IMAGES:
        return f"[An image is left out: a result holds {IMAGES} at most.]"
    try:
        images.append(checked_image(base64.b64decode(data), "it"))
    except ValueError:
        return "[An image is left out: its data is not base64.]"
    except Refusal as refusal:
        return f"[An image is left out: {refusal}]"
    return "[An image is attached.]"


def _repeats(structured: object, texts: list[str]) -> bool:
    """Servers are asked to send structured content as text too, and some wrap a plain value as its `result`."""
    if texts and isinstance(structured, dict) and structured.keys() == {"result"}:
        return True
    try:
        return bool(json.loads("\n".join(texts)) == structured)
    except (ValueError, RecursionError):
        return False
