"""An editor's content blocks, as the text of a prompt in which `@path` brings files and images along."""

import base64
import mimetypes
import tempfile
from pathlib import Path
from urllib.parse import unquote, urlsplit

from acp import schema
from sisyphus_agents.protocol.errors import Refusal
from sisyphus_agents.protocol.text import encodable
from sisyphus_tui.acp.content import fenced

Block = (
    schema.TextContentBlock
    | schema.ImageContentBlock
    | schema.AudioContentBlock
    | schema.ResourceContentBlock
    | schema.EmbeddedResourceContentBlock
)
_SUFFIXES = {"image/png": ".png", "image/jpeg": ".jpg", "image/gif": ".gif", "image/webp": ".webp"}


def prompt_text(blocks: list[Block], folder: Path) -> str:
    """Images are saved in `folder`. Raises Refusal."""
    text, embedded = "", []
    for block in blocks:
        match block:
            case schema.TextContentBlock():
                piece = block.text
            case schema.ImageContentBlock():
                piece = _saved(block.data, block.mime_type, folder)
            case schema.ResourceContentBlock():
                piece = _mention(block.uri)
            case schema.EmbeddedResourceContentBlock(resource=schema.TextResourceContents() as resource):
                piece = unquote(resource.uri).removeprefix("file://")  # no mention: the buffer is newer than the file
                embedded.append(f"{piece}, as the editor has it:\n{fenced(resource.text)}")
            case schema.EmbeddedResourceContentBlock(resource=schema.BlobResourceContents() as blob):
                kind = blob.mime_type or mimetypes.guess_type(blob.uri)[0] or ""
                piece = _saved(blob.blob, kind, folder) if kind in _SUFFIXES else _mention(blob.uri)
            case _:
                raise Refusal("Audio is not supported. Send text, images or files.")
        text += f" {piece}" if text[-1:].strip() and piece[:1].strip() else piece
    return encodable("\n\n".join([text, *embedded]))


def _mention(uri: str) -> str:
    if not uri.startswith("file:///"):
        return uri
    parts = urlsplit(uri)
    return f'@"{unquote(parts.path)}"' + (f" ({parts.fragment})" if parts.fragment else "")


def _saved(data: str, kind: str, folder: Path) -> str:
    if kind not in _SUFFIXES:
        raise Refusal(f"An image of type {kind} cannot be sent. Use PNG, JPEG, GIF or WebP.")
    try:
        content = base64.b64decode(data)
    except ValueError:
        raise Refusal("The image's data is not base64.") from None
    with tempfile.NamedTemporaryFile(dir=folder, prefix="image-", suffix=_SUFFIXES[kind], delete=False) as file:
        file.write(content)
    return f'@"{file.name}"'
