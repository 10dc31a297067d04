import base64
import io
import os
import random
import re

import pypdf
import pytest
from PIL import Image
from pypdf.generic import DecodedStreamObject, NameObject

from sisyphus_agents.protocol.errors import Refusal
from sisyphus_agents.protocol.limits import FILE_BYTES, IMAGE_BYTES, RESULT_BYTES
from sisyphus_agents.tools.read_image import load_image


def picture(kind, size=(64, 48)):
    Image.effect_noise(size, 50).convert("RGB").save(out := io.BytesIO(), kind)
    return out.getvalue()


def document(pages, password=""):
    writer = pypdf.PdfWriter()
    font = b"<< /Font << /F << /Type /Font /Subtype /Type1 /BaseFont /Helvetica >> >> >>"
    for text in pages:
        page, content = writer.add_blank_page(200, 200), DecodedStreamObject()
        content.set_data(f"BT /F 12 Tf 10 100 Td ({text}) Tj ET".encode())
        page[NameObject("/Resources")] = pypdf.generic.read_object(io.BytesIO(font), None)
        page.replace_contents(content)
    if password:
        writer.encrypt(password)
    writer.write(out := io.BytesIO())
    return out.getvalue()


async def test_lines_are_numbered_as_in_an_editor(repo, use):
    repo.write({"f": b"\xef\xbb\xbfa\r\nb\x0cc\r\n\xc3\xa9\r\n", "empty": ""})
    assert await use("read", path="f") == "1\ta\n2\tb\fc\n3\té"
    assert await use("read", path="f", offset=2, limit=1) == "2\tb\fc\n[Lines 2-2 of 3. For more, use offset=3.]"
    assert await use("read", path="f", offset=-1) == "3\té"
    assert "empty" in await use("read", path="empty")
    with pytest.raises(Refusal, match="only 3 lines"):
        await use("read", path="f", offset=4)


@pytest.mark.parametrize("encoding", ["latin-1", "cp932", "gbk", "big5"])
async def test_another_encoding_is_named_as_the_cause_of_the_marks(repo, use, encoding):
    repo.write({"f": "a = 1\n# §2\n".encode(encoding)})
    assert "f is not UTF-8, first at line 2" in await use("read", path="f", limit=1)


@pytest.mark.parametrize(
    ("real", "typed"),
    [
        ("Shot at 9.41\u202fAM.txt", "Shot at 9.41 AM.txt"),
        ("Re\u0301sume\u0301s/Ann’s\xa0cv\u200e.txt", "Résumés/Ann's cv.txt"),
    ],
)
async def test_a_name_that_differs_invisibly_is_found_and_judged_as_it_really_is(repo, use, real, typed):
    repo.write({real: "a\n"})
    assert await use("read", path=typed) == "1\ta"
    assert use.effects("read", path=typed)[0].path.samefile(repo.path / real)
    await use("write", path=typed, content="b\n")
    assert repo.read(real) == b"b\n"


async def test_of_two_lookalikes_neither_is_guessed(repo, use):
    repo.write({"a\xa0b": "", "a\u202fb": ""})
    with pytest.raises(Refusal, match="Did you mean"):
        await use("read", path="a b")


async def test_following_the_hints_reads_every_line_once(repo, use):
    repo.write({"f": ("界" * 50 + "\n") * 1000 + "x" * 100_000})
    numbers, offset = [], ["1"]
    while offset:
        text = await use("read", path="f", offset=int(offset[0]))
        assert len(text.encode()) <= RESULT_BYTES
        numbers += map(int, re.findall(r"(?m)^(\d+)\t", text))
        offset = re.findall(r"offset=(\d+)", text)
    assert numbers == list(range(1, 1002)) and "98,000 more characters" in text


async def test_what_is_no_text_file_gets_a_helpful_answer(repo, use):
    repo.write({"src/parser.py": "", "blob": b"\0\1", "huge": ""})
    os.mkfifo(repo.path / "pipe")
    os.truncate(repo.path / "huge", FILE_BYTES + 1)
    (repo.path / "loop").symlink_to("loop")
    assert await use("read", path="src") == "src is a folder:\nparser.py"
    reasons = {"blob": "binary", "pipe": "special", "huge": "over the limit", "loop": "loop"}
    for path, reason in (reasons | {"src/Parsr.py": "Did you mean src/parser.py", "no/such": "does not exist"}).items():
        with pytest.raises(Refusal, match=reason):
            await use("read", path=path)


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "GIF", "WEBP"])
def test_an_image_is_judged_by_its_bytes(tmp_path, kind):
    (path := tmp_path / "shot.png").write_bytes(data := picture(kind))
    image = load_image(path)
    assert (image.media_type, base64.b64decode(image.data)) == (f"image/{kind.lower()}", data)
    for broken in (data[: len(data) // 2], data[:20], b"<html>", b""):
        path.write_bytes(broken)
        with pytest.raises(Refusal, match=r"damaged|not a PNG"):
            load_image(path)


def test_a_very_tall_image_is_scaled_to_what_providers_take(tmp_path):
    (path := tmp_path / "page.png").write_bytes(picture("PNG", (50, 10_000)))
    assert Image.open(io.BytesIO(base64.b64decode(load_image(path).data))).size == (10, 2000)


def test_an_image_of_too_many_bytes_is_made_smaller(tmp_path):
    Image.frombytes("RGB", (1200, 1200), random.Random(1).randbytes(3 * 1200**2)).save(path := tmp_path / "shot.png")
    assert len(base64.b64decode(load_image(path).data)) <= IMAGE_BYTES < path.stat().st_size


async def test_a_model_without_images_is_told_so_and_still_reads_a_pdf(repo, use):
    repo.write(
        {"a.png": picture("PNG"), "scan.pdf": picture("PDF"), "a.pdf": document(f"Leaf {n}" for n in range(1, 23))}
    )
    assert len((await use.run("read_image", path="scan.pdf")).images) == 1
    use.call.takes_images = False
    with pytest.raises(Refusal, match="takes no images"):
        await use("read_image", path="a.png")
    assert "takes no images" in await use("read_image", path="scan.pdf")
    assert (await use("read_image", path="a.pdf")).endswith("Leaf 20\n\n[For more, use page=21.]")
    assert (await use("read_image", path="a.pdf", page=22)) == "[Page 22 of 22]\nLeaf 22"


async def test_a_pdf_that_cannot_be_read_says_why(repo, use, capfd):
    repo.write({"cut.pdf": document(["a"])[:200], "locked.pdf": document(["a"], "word")})
    for path, reason in (("cut.pdf", "damaged"), ("locked.pdf", "encrypted")):
        with pytest.raises(Refusal, match=reason):
            await use("read_image", path=path)
    assert capfd.readouterr().err == ""
