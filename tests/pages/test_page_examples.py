"""Page examples and `compare` on pages, in a real Chromium."""

import subprocess
import sys
from pathlib import Path

import pytest

from sisyphus_agents.config.places import Places
from sisyphus_agents.engine.deletion import delete
from sisyphus_agents.proof.pages.errand import why_no_pages
from sisyphus_agents.protocol import events as ev
from support.harness import intent, write
from support.model import call

pytestmark = pytest.mark.skipif(bool(why_no_pages()), reason=why_no_pages())

WORDS = "the button greets me by name"
PAGE = """<!doctype html><title>Door</title><script src="https://cdn.invalid/menu.js"></script><script>menu()</script>
<input aria-label="Name"><button>Knock</button><p></p><script src="door.js"></script>
"""
GREETING = """const [name, button, answer] = document.querySelectorAll("input, button, p");
button.onclick = () => { answer.textContent = `Hello, ${name.value}`; };
"""
SERVE = f"echo used >> visits.db; {sys.executable} -m http.server -b 127.0.0.1 $PORT"
STEPS = """page.goto("/")
page.get_by_label("Name").fill("Ada")
page.get_by_role("button").click()
assert page.locator("p").inner_text() == "Hello, Ada"
"""


async def test_page_with_a_new_error_goes_back_and_is_verified_once_mended(harness, monkeypatch):
    monkeypatch.setattr("support.harness.PATIENCE", 170)  # the turn starts a browser several times
    harness.repo.commit({"index.html": PAGE, "door.js": "", ".gitignore": "*.db\n", "visits.db": "rows\n"})
    example = {"name": "Ada knocks", "quote": WORDS, "serve": SERVE, "page": STEPS}
    harness.script("tester", call("submit_examples", examples=[example]))
    start = [intent(), call("read", path="door.js")]
    faulty = write("door.js", GREETING + 'document.querySelector("nav").hidden = true;\n')
    harness.script("main", start, faulty, "Done.", write("door.js", GREETING))

    ended = await harness.turn(f"Make it so that {WORDS}.")

    assert ended.status == "verified", (ended, harness.last.evidence.proof)
    assert "python3 -m http.server $PORT" in harness.asked("tester")[0].text
    [sent_back] = harness.last.all(ev.MessageQueued, agent="main", source="program")
    assert "Cannot set properties of null (setting 'hidden') (at /door.js:3); the old code did not" in sent_back.text
    assert "https://cdn.invalid/menu.js" in sent_back.text and len(sent_back.images) == 1
    [shown] = harness.last.evidence.proof.examples
    pictures = {Path(shown.screenshot_before), Path(shown.screenshot)}
    assert [picture.read_bytes()[:4] for picture in pictures] == [b"\x89PNG"] * 2
    assert harness.repo.read("visits.db") == b"rows\n"

    delete(Places.find(harness.repo.path), harness.last.session.id)
    assert not any(picture.exists() for picture in pictures)


async def test_compare_shows_a_huge_page_that_never_settles_in_words_and_as_a_picture(harness):
    endless = '<script>setInterval(() => fetch("/"), 20)</script>'
    harness.repo.commit({"index.html": "<h1>Ledger</h1>" + "<p>One more row</p>" * 5000 + endless})
    harness.script("main", call("compare", serve=SERVE, page='page.goto("/")\nprint(page.locator("p").count())'))
    await harness.turn("What does the page show?")
    [result] = harness.last.all(ev.ToolFinished)
    assert "Ledger" in result.text and "5000" in result.text and "bytes cut here" in result.text, result.text
    assert len(result.text) < 8_000 and len(result.images) == 1


def test_engine_loads_nothing_of_playwright():
    program = "import sys, sisyphus_agents.engine.session, sisyphus_agents.orchestration.compare; print(*sys.modules)"
    assert "playwright" not in subprocess.check_output([sys.executable, "-c", program], text=True)
