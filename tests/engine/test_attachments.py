"""Images that come with a prompt."""

import base64
import io

import pytest
from PIL import Image as pillow

from sisyphus_agents.protocol.commands import Prompt
from sisyphus_agents.protocol.errors import Refusal
from sisyphus_agents.protocol.messages import Image


@pytest.fixture
def picture():
    pillow.new("RGB", (4, 4), "red").save(out := io.BytesIO(), "PNG")
    return Image("image/jpeg", base64.b64encode(out.getvalue()).decode())


@pytest.mark.parametrize("api", ["openai-chat", "anthropic"])
async def test_an_image_needs_no_words_and_is_sent_as_what_it_is(harness, picture, api):
    harness.api, harness.config = api, '[models."local/main"]\nimages = true'
    driver = await harness.open()
    driver.submit(Prompt("", images=(picture,)))
    assert (await driver.rest()).status == "answered"
    assert picture.data in harness.asked()[0].news and "image/png" in harness.asked()[0].news


async def test_images_that_cannot_be_sent_are_refused_before_a_turn(harness, picture):
    harness.config = '[models."local/main"]\nimages = true'
    driver = await harness.open()
    bad = {"at most": (picture,) * 11, "base64": (Image("image/png", "x"),), "not a PNG": (Image("image/png", "AAAA"),)}
    for told, images in bad.items():
        with pytest.raises(Refusal, match=told):
            driver.submit(Prompt("Look.", images=images))
    assert not driver.session.in_turn


async def test_a_screenshot_over_the_providers_limit_is_scaled(harness):
    pillow.new("RGB", (2880, 1800), "white").save(harness.repo.path / "shot.png", compress_level=0)
    await harness.turn("What is wrong in @shot.png")
    sent = harness.asked()[0].text
    assert "data:image/jpeg" in sent and len(sent) < 1_000_000
