"""An editor's content blocks, as a prompt in which `@path` brings files along."""

import mimetypes
from urllib.parse import unquote, urlsplit

from acp import schema
from sisyphus_agents.protocol.commands import Prompt
from sisyphus_agents.protocol.errors import Refusal
from sisyphus_agents.protocol.messages import Image
from sisyphus_agents.protocol.text import encodable, fenced

Block = (
    schema.TextContentBlock
    | schema.ImageContentBlock
    | schema.AudioContentBlock
    | schema.ResourceContentBlock
    | schema.EmbeddedResourceContentBlock
)
_IMAGES = ("image/png", "image/jpeg", "image/gif", "image/webp")


def to_prompt(blocks: list[Block]) -> Prompt:
    """Join the blocks into one prompt, with the text of embedded files after it. Raises Refusal for audio."""
    text = ""
    embedded = []
    images = []
    for block in blocks:
        if image := _image_in(block):
            images.append(image)
            continue
        match block:
            case schema.TextContentBlock():
                piece = block.text
            case schema.ResourceContentBlock():
                piece = _mention(block.uri)
            case schema.EmbeddedResourceContentBlock(resource=schema.TextResourceContents() as resource):
                piece = unquote(resource.uri).removeprefix("file://")  # no mention: the buffer is newer than the file
                embedded.append(f"{piece}, as the editor has it:\n{fenced(resource.text)}")
            case schema.EmbeddedResourceContentBlock():
                piece = _mention(block.resource.uri)
            case _:
                raise Refusal("Audio is not supported. Send text, images or files.")
        would_run_together = text[-1:].strip() and piece[:1].strip()
        text += f" {piece}" if would_run_together else piece
    return Prompt(encodable("\n\n".join([text, *embedded])), images=tuple(images))


def _image_in(block: Block) -> Image | None:
    match block:
        case schema.ImageContentBlock():
            return Image(block.mime_type, block.data)
        case schema.EmbeddedResourceContentBlock(resource=schema.BlobResourceContents() as blob):
            kind = blob.mime_type or mimetypes.guess_type(blob.uri)[0]
            if kind in _IMAGES:
                return Image(kind, blob.blob)
    return None


def _mention(uri: str) -> str:
    if not uri.startswith("file:///"):
        return uri
    parts = urlsplit(uri)
    return f'@"{unquote(parts.path)}"' + (f" ({parts.fragment})" if parts.fragment else "")
