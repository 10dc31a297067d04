"""The transcript and document views on a screen."""

import random

import pytest
from textual import events
from textual.app import App

from sisyphus_agents.protocol import events as e
from sisyphus_agents.protocol.messages import Text, Usage
from sisyphus_agents.protocol.records import MAIN
from sisyphus_tui.app.transcript import DocumentView, TranscriptView
from sisyphus_tui.app.transcript.blocks import lines_of
from sisyphus_tui.state import View


class Host(App):
    def __init__(self, *happened, reader=None):
        super().__init__()
        self.state = View()
        for event in happened:
            self.state.apply(event)
        self.reader = reader or TranscriptView(self.state.transcripts[MAIN])

    def compose(self):
        yield self.reader

    def feed(self, *happened):
        for event in happened:
            self.state.apply(event)
        self.reader.sync()

    def strips(self):
        return self.screen._compositor.render_strips()

    def rows(self):
        return [text for strip in self.strips() if (text := strip.text[:-1].rstrip())]


def reply(text):
    return e.Replied(MAIN, "m", (Text(text),), Usage(), 0, 100)


def call(name, summary, result, **more):
    return e.ToolStarted(MAIN, "1", name, summary), e.ToolFinished(MAIN, "1", result, **more)


async def test_a_long_history_opens_at_its_end_and_lays_out_only_that():
    app = Host(*(reply(f"Reply {n}") for n in range(20_000)))
    lines_of.cache_clear()
    async with app.run_test(size=(40, 10)) as pilot:
        assert app.rows()[-1] == "Reply 19999"
        await pilot.resize_terminal(20, 6)
        await pilot.press("home")
        assert app.rows()[0] == "Reply 0"
        assert app.reader.find("reply 12345")
        assert "Reply 12345" in app.rows()
    assert lines_of.cache_info().misses < 60


async def test_scrolling_up_holds_its_place_and_the_end_is_followed_again():
    app = Host(*(reply(f"Reply {n}") for n in range(30)))
    async with app.run_test(size=(40, 10)) as pilot:
        await pilot.press("pageup")
        before = app.rows()
        app.feed(reply("Newer"))
        assert app.rows() == before
        await pilot.press("pagedown", "pagedown")
        app.feed(reply("Newest"))
        assert app.rows()[-1] == "Newest"


async def test_the_last_delta_shows_though_nothing_follows_it():
    app = Host()
    async with app.run_test() as pilot:
        for word in ("one ", "two ", "three"):
            app.feed(e.Delta(MAIN, "text", word))
        while app.rows() != ["one two three"]:
            await pilot.pause()
        app.feed(e.Retrying(MAIN, 1, 5, 2, "cut"))
        assert app.rows() == ["↻ Retry 1 of 5 in 2 s: cut"]


async def test_calls_fold_and_unfold():
    app = Host(*call("read", "[/b]", "inside"), *call("bash", "make", "No rule\nmore", ok=False))
    async with app.run_test() as pilot:
        assert app.rows() == ["▸ read [/b]", "✗ run make", "  No rule"]
        await pilot.click(app.reader, offset=(3, 0))
        assert app.rows()[:2] == ["▾ read [/b]", "  │ inside"]
        app.reader.toggle_expanded()
        app.feed(*call("shell", "ls", "a.txt"))
        assert "  │ more" in app.rows()
        app.reader.toggle_expanded()
        assert app.rows()[-3:] == ["  No rule", "▾ ! ls", "  │ a.txt"]


async def test_search_sees_through_markup_wraps_and_folds():
    app = Host(*call("read", "a", "a hidden needle"), reply("It is the **hidden** needle here"))

    def current():
        return [segment.text for strip in app.strips() for segment in strip if segment.style.reverse]

    async with app.run_test(size=(20, 10)):
        assert app.reader.find("Hidden needle")
        assert current() == ["hidden", "needle"]
        assert app.reader.find_previous()
        assert current() == ["hidden needle"]
        assert "▾ read a" in app.rows()
        assert not app.reader.find("thread")
        assert current() == []


async def test_a_mouse_selection_is_copied_without_margins_or_wraps():
    app = Host(reply("> 中文 words that wrap around\n\n```\n  code\n```"))
    async with app.run_test(size=(20, 10)) as pilot:
        await pilot.mouse_down(app.reader, offset=(4, 0))
        await pilot._post_mouse_events([events.MouseMove], app.reader, offset=(15, 3), button=1)
        await pilot.mouse_up(app.reader, offset=(15, 3))
        assert app.clipboard == "文 words that wrap around\n\n  code"


@pytest.mark.parametrize("no_color", [False, True])
async def test_colours_follow_the_theme(monkeypatch, no_color):
    if no_color:
        monkeypatch.setenv("NO_COLOR", "1")
    app, seen = Host(reply("# Title\n\n```python\nx = 1\n```")), set()
    async with app.run_test() as pilot:
        for app.theme in ("textual-dark", "textual-light", "ansi-dark"):
            await pilot.pause()
            assert app.rows() == ["Title", " x = 1"]
            seen.add(next(segment.style.color for segment in app.strips()[0] if segment.text == "Title"))
    assert len(seen) == 3


async def test_a_huge_diff_opens_lazily_and_is_searched():
    diff = "--- a/a.py\n+++ b/a.py\n@@ -0,0 +1,10000 @@\n" + "".join(f"+x = {n}\n" for n in range(1, 10_001))
    app = Host(reader=DocumentView())
    async with app.run_test(size=(40, 10)) as pilot:
        lines_of.cache_clear()
        app.reader.show_text(diff, "diff")
        await pilot.pause()
        assert app.rows()[:2] == ["a.py", "    1 + x = 1"]
        assert app.reader.find("x = 7777")
        assert " 7777 + x = 7777" in app.rows()
        await pilot.press("end")
        assert app.rows()[-1] == "10000 + x = 10000"
        assert lines_of.cache_info().misses < 10
        app.reader.show_text("")
        assert (app.rows(), app.reader.find("x")) == ([], False)


async def test_whatever_happens_the_screen_equals_a_fresh_paint():
    chance, app = random.Random(2), Host()
    chunks = ["word " * 30, "\n\n", "\n- a", "\n```py\nx = 1\n", "\n| a | b |\n|-|-|\n| 1 | 2 |", "中文"]
    async with app.run_test(size=(40, 12)) as pilot:
        reader = app.reader
        reader.styles.border = ("round", "red")
        moves = [
            lambda: app.feed(*(e.Delta(MAIN, "text", chunk) for chunk in chance.choices(chunks, k=4))),
            lambda: app.feed(e.Requesting(MAIN, "m")),
            lambda: app.feed(reply("".join(chance.choices(chunks, k=6)))),
            lambda: app.feed(*call("read", "a", "word\n" * 20)),
            lambda: reader.scroll_lines(chance.randint(-30, 30)),
            lambda: reader.find(chance.choice(["word", "", "|", "x = 1"])),
            *(reader.find_next, reader.find_previous, reader.toggle_expanded, reader.action_scroll_end),
        ]
        for step in range(300):
            if step % 20 == 0:
                await pilot.resize_terminal(chance.randint(3, 60), chance.randint(2, 20))
                await pilot.click(offset=(1, 1))
            chance.choice(moves)()
            reused = [list(strip) for strip in app.strips()]
            reader.refresh()
            assert reused == [list(strip) for strip in app.strips()]
