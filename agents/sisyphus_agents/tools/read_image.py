"""The `read_image` tool, for images and PDFs."""

import asyncio
import base64
import io
import logging
import os
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import Field

from sisyphus_agents.protocol.errors import Refusal
from sisyphus_agents.protocol.limits import IMAGE_BYTES
from sisyphus_agents.protocol.messages import Image
from sisyphus_agents.protocol.text import clip, count, encodable, headline
from sisyphus_agents.tools.base import Arguments, CallContext, Result, Tool
from sisyphus_agents.tools.effects import Reads
from sisyphus_agents.tools.files import ROOM, contents, missing, named

if TYPE_CHECKING:
    from PIL.Image import Image as Picture
    from pypdf import PageObject

FORMATS = ("PNG", "JPEG", "GIF", "WEBP")
LONGEST_SIDE = 2000  # providers refuse more in a conversation that has many images
PIXELS = 80_000_000
PDF_PAGES = 20
PDF_IMAGES = 4
_SCAN_TEXT = 200  # a page with fewer characters is taken for a scan or a figure
_NO_IMAGES = "your model takes no images"


class ReadImageArguments(Arguments):
    path: str
    page: int = Field(default=0, description="First page of a PDF")


class ReadImage(Tool[ReadImageArguments]):
    name = "read_image"
    description = "Look at a PNG, JPEG, GIF or WebP image, or read a PDF."
    arguments = ReadImageArguments
    parallel = harmless = True

    def effects(self, args: ReadImageArguments, call: CallContext) -> list[Reads]:
        return [Reads(named(call, args.path))]

    async def run(self, args: ReadImageArguments, call: CallContext) -> Result:
        return await asyncio.to_thread(_read, args, call)


def load_image(path: Path) -> Image:
    """Raises Refusal unless the file is a whole image that a provider would take. Blocks."""
    return checked_image(contents(path, path.name), path.name)


def _read(args: ReadImageArguments, call: CallContext) -> Result:
    path = named(call, args.path).resolve()
    if not os.path.exists(path):
        raise missing(call, path)
    name = call.show(path)
    data = contents(path, name)
    if b"%PDF-" in data[:16]:
        return read_pdf(data, name, max(1, args.page), call.takes_images)
    if not call.takes_images:
        raise Refusal(f"You cannot see {name}: {_NO_IMAGES}. Say so plainly, and do not guess at what it shows.")
    return Result(f"The image {name}.", images=(checked_image(data, name),))


def checked_image(data: bytes, name: str) -> Image:
    from PIL import Image as pillow
    from PIL import UnidentifiedImageError

    try:
        pillow.open(io.BytesIO(data), formats=FORMATS).verify()
        picture = pillow.open(io.BytesIO(data), formats=FORMATS)
        if picture.width * picture.height > PIXELS:
            raise pillow.DecompressionBombError
        picture.load()
    except pillow.DecompressionBombError:
        raise Refusal(f"{name} has more than {PIXELS:,} pixels. Use a smaller copy.") from None
    except UnidentifiedImageError:
        raise Refusal(f"{name} is not a PNG, JPEG, GIF or WebP image. Convert it, or read it if it is text.") from None
    except (OSError, SyntaxError, ValueError, EOFError, IndexError) as error:
        raise Refusal(f"{name} is damaged or cut short ({headline(str(error))}). Use a whole copy.") from None
    too_large = len(data) > IMAGE_BYTES or max(picture.size) > LONGEST_SIDE
    if too_large or picture.format not in FORMATS or getattr(picture, "is_animated", False):
        return _reduced(picture)
    return Image(f"image/{picture.format.lower()}", base64.b64encode(data).decode())


def _reduced(picture: "Picture") -> Image:
    from PIL import Image as pillow
    from PIL import ImageOps

    upright = ImageOps.exif_transpose(picture).convert("RGBA")
    upright.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    flat = pillow.new("RGB", upright.size, "white")
    flat.paste(upright, mask=upright)
    flat.save(out := io.BytesIO(), "JPEG", quality=85)
    return Image("image/jpeg", base64.b64encode(out.getvalue()).decode())


def read_pdf(data: bytes, name: str, first: int, takes_images: bool) -> Result:
    import pypdf

    logging.getLogger("pypdf").setLevel(logging.CRITICAL)  # its warnings would land on the screen
    try:
        pages = pypdf.PdfReader(io.BytesIO(data)).pages
        total = len(pages)
    except (pypdf.errors.FileNotDecryptedError, pypdf.errors.DependencyError):
        raise Refusal(f"{name} is encrypted. Ask the user for a copy that is not.") from None
    except Exception as error:  # a damaged file makes pypdf raise errors of many kinds
        raise Refusal(f"{name} is a damaged PDF ({headline(str(error))}). Ask the user for a whole copy.") from None
    if first > total:
        raise Refusal(f"{name} has only {count(total, 'page')}. Start at an earlier one.")
    parts: list[str] = []
    images: list[Image] = []
    for number in range(first, min(total, first + PDF_PAGES - 1) + 1):
        text, pictures = _page(pages[number - 1], takes_images, asked_for=number == first)
        part = clip(f"[Page {number} of {total}]\n{text}", ROOM - 200)
        if parts and (len("\n\n".join([*parts, part]).encode()) > ROOM or len(images) + len(pictures) > PDF_IMAGES):
            break
        parts.append(part)
        images += pictures
    if (following := first + len(parts)) <= total:
        parts.append(f"[For more, use page={following}.]")
    return Result("\n\n".join(parts), images=tuple(images))


def _page(page: "PageObject", takes_images: bool, asked_for: bool) -> tuple[str, list[Image]]:
    text = ""
    try:
        text = encodable(page.extract_text()).strip()
        if not (held := len(page.images)):
            return text or "(No text or image. The page is blank, or drawn in lines that cannot be shown.)", []
        if not takes_images:
            return f"{text}\n({count(held, 'image')} not shown: {_NO_IMAGES}.)", []
        if len(text) >= _SCAN_TEXT and not asked_for:
            return f"{text}\n({count(held, 'image')} not shown. Ask for this page to see more.)", []
        found = (page.images[n].image for n in range(min(held, PDF_IMAGES)))
        pictures = [_reduced(one.rotate(-page.rotation, expand=True)) for one in found if one]
        return f"{text}\n({len(pictures)} of {count(held, 'image')} attached.)", pictures
    except Exception as error:  # one damaged page need not hide the others
        return f"{text}\n(The rest of this page cannot be read: {headline(str(error))}.)", []
