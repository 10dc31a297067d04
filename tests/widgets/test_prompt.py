"""The prompt, fed the bytes that a terminal sends."""

import contextlib
import random

import pytest
from textual._xterm_parser import XTermParser
from textual.app import App

from sisyphus_agents.protocol.limits import PROMPT_BYTES
from sisyphus_agents.protocol.records import Choice
from sisyphus_tui.app.drawing.spans import width_of
from sisyphus_tui.app.prompt import PromptBox
from sisyphus_tui.app.prompt.draft import Draft
from sisyphus_tui.app.prompt.history import History
from sisyphus_tui.app.prompt.layout import Layout
from sisyphus_tui.app.prompt.popup import Offer

UP, DOWN = "\x1b[A", "\x1b[B"


async def completions(trigger):
    names = ["plan", "planets", "help"] if trigger == "/" else ["docs/my notes.md", "auth/store.py", "explore-1"]
    return [Choice(name) for name in names]


class Host(App):
    def __init__(self, history):
        super().__init__()
        self.box, self.sent, self.taken_back, self.clock = PromptBox(history, completions), [], 0, 0.0

    def compose(self):
        yield self.box

    def on_prompt_box_submitted(self, message):
        self.sent.append(message.text)

    def on_prompt_box_take_back(self):
        self.taken_back += 1

    async def read(self, *reads):
        """Each is one read of the terminal, a second after the last."""
        for data in reads:
            self.clock += 1
            for event in XTermParser().feed(data):
                event.time = self.clock
                self.post_message(event)
            await self.pilot.pause()
            await self.workers.wait_for_complete()
            await self.pilot.pause()

    def rows(self):
        return [text for strip in self.screen._compositor.render_strips() if (text := strip.text.rstrip())]


@pytest.fixture
def launch(tmp_path):
    @contextlib.asynccontextmanager
    async def launched():
        app = Host(tmp_path / "data" / "history")
        async with app.run_test(size=(50, 24)) as app.pilot:
            yield app

    return launched


def paste(text):
    return f"\x1b[200~{text}\x1b[201~"


async def test_readline_keys_run_in_order(launch):
    async with launch() as app:
        for keys, expected in [
            ("old\x15new", "new"),
            ("one two\x17\x17x \x19", "x one two"),
            ("one two\x01\x06\x0b!\x05?\x02-", "o!-?"),
            ("one two three\x1bb\x1bb\x0b\x01\x1bf!", "one! "),
            ("one\ntwo\x15\x1f", "one\ntwo"),
        ]:
            app.box.clear()
            await app.read(keys)
            assert app.box.text == expected
        await app.pilot.press("ctrl+a", "alt+d")
        assert app.box.text == "one\n"


@pytest.mark.parametrize("ending", ["\r", "\n", "\r\n"])
async def test_a_burst_of_lines_is_one_unsent_draft(launch, ending):
    text = "one\n\n\tthree\tx\nfour\nfive\n"
    async with launch() as app:
        await app.read(text.replace("\n", ending))
        assert (app.box.text, app.sent) == (text, [])
        await app.read("\r")
        assert (app.box.text, app.sent) == ("", [text])


async def test_one_line_with_its_enter_is_sent(launch):
    async with launch() as app:
        await app.read("hello\r", "\r", "again\r\x15next")
        assert (app.sent, app.box.text) == (["hello", "again"], "next")


async def test_a_large_paste_is_exact_and_folded_and_a_huge_one_refused(launch):
    text = "[/b] 中文\tline\n" * 12_000
    async with launch() as app:
        await app.read("see " + paste(text) + "!")
        assert app.rows() == ["> see [pasted 12,000 lines, 156,000 characters]!"]
        assert (app.box.text, app.sent) == (f"see {text}!", [])
        await app.read("\x7f\x7f")
        assert app.box.text == "see "
        app.box.text = "x" * (PROMPT_BYTES + 1)
        await app.read("\r")
        assert (len(app.box.text), app.sent) == (PROMPT_BYTES + 1, [])
        assert "1,000,000" in next(iter(app._notifications)).message


async def test_a_dropped_image_becomes_a_mention(launch, tmp_path):
    (image := tmp_path / "my shot.PNG").touch()
    async with launch() as app:
        await app.read("see" + paste(str(image).replace(" ", "\\ ")) + paste("gone.png"))
        assert app.box.text == f'see @"{image}" gone.png'


async def test_completion(launch):
    async with launch() as app:
        await app.read("/pla")
        assert app.rows() == ["▸ /plan", "  /planets", "> /pla"]
        await app.read(DOWN, "\r")
        assert (app.box.text, app.sent) == ("/planets ", [])
        await app.read("\x15/plan", "\r", "read @asto\t", "@notes", "\r", "a@e")
        assert app.sent == ["/plan"]
        assert app.rows() == ['> read @auth/store.py @"docs/my notes.md" a@e']


async def test_history_outlasts_the_launch_and_keeps_the_draft(launch):
    async with launch() as app:
        await app.read("first thing\r", "second\r")
    async with launch() as app:
        await app.read("draft" + UP + UP)
        assert app.box.text == "first thing"
        await app.read(DOWN + DOWN)
        assert app.box.text == "draft"
        await app.read("\x15\x12thing", "\r")
        assert (app.box.text, app.sent) == ("first thing", [])
        app.box.has_queued = True
        await app.read("\x15" + UP)
        assert (app.box.text, app.taken_back) == ("", 1)


def test_the_history_file_stays_small_and_private_and_keeps_the_newest(tmp_path):
    history = History(file := tmp_path / "history")
    for number in range(60):
        history.add(f"{number} {'x' * 90_000}")
    assert file.stat().st_size < 2_200_000 and file.stat().st_mode & 0o777 == 0o600
    assert [text.split()[0] for text in History(file).read()[:10]] == [str(n) for n in range(59, 49, -1)]


def test_a_damaged_history_keeps_its_whole_lines(tmp_path):
    (file := tmp_path / "history").write_bytes(b'"kept"\n\xff\x00\n"cut sho')
    History(file).add("new")
    assert History(file).read() == ["new", "kept"]


async def test_keys_are_rebound(launch):
    async with launch() as app:
        app.set_keymap({"prompt.send": "ctrl+s", "prompt.newline": "enter"})
        await app.read("a", "\r", "b\x13")
        assert app.sent == ["a\nb"]


async def test_the_editor_replaces_the_draft_unless_it_fails(launch, monkeypatch):
    async with launch() as app:
        monkeypatch.setattr(app, "suspend", contextlib.nullcontext)  # there is no terminal to hand over
        for editor in ("echo ' more' >>", "false"):
            monkeypatch.setenv("EDITOR", editor)
            app.box.text = app.box.text or "draft"
            await app.read("\x07")
            assert app.box.text == "draft more"


def test_file_names_rank_before_scattered_letters():
    names = ["s/t/o/r/e.py", "store/a.py", "a/restore.py", "deep/down/store.py", "other.py"]
    found = Offer([Choice(name) for name in names]).match("Store")
    assert [choice.name for choice in found] == ["deep/down/store.py", "a/restore.py", "store/a.py", "s/t/o/r/e.py"]


def test_the_cursor_is_always_in_view_and_maps_back():
    chance = random.Random(5)
    for _ in range(500):
        draft, width = Draft(), chance.randint(8, 30)
        draft.set("".join(chance.choices(["a", "word", " ", " " * 9, "中", "\n", "\x1b", "x" * 20], k=12)))
        draft.cursor = chance.randint(0, len(draft.shown))
        layout = Layout(draft, width)
        assert layout.cursor_column < width, (draft.shown, width)
        assert all(width_of(layout.spans(row, False)) <= width for row in range(len(layout.rows)))
        assert layout.index_at(layout.cursor_row, layout.cursor_column) == draft.cursor


async def test_random_keys_and_sizes_leave_a_working_prompt(launch):
    chance = random.Random(4)
    keys = [
        *"a /@中\t\r\n\x01\x02\x05\x06\x0b\x12\x15\x17\x19\x1f\x7f",
        UP,
        DOWN,
        paste("x\n" * 20),
        paste("\x07e\u0301"),
    ]
    async with launch() as app:
        for _ in range(25):
            await app.read("".join(chance.choices(keys, k=12)))
            draft = app.box.text
            await app.pilot.resize_terminal(chance.randint(3, 60), chance.randint(2, 20))
            assert app.box.text == draft
            await app.pilot.click(offset=(2, 0))
        app.box.clear()
        app.box.focus()
        await app.read("done\r")
        assert app.sent[-1] == "done"


async def test_a_selection_is_replaced_cut_and_dropped(launch):
    left, up, word_left, home = "\x1b[1;2D", "\x1b[1;2A", "\x1b[1;6D", "\x1b[1;2H"
    async with launch() as app:
        for keys, expected in [
            (f"one two{word_left}2", "one 2"),
            (f"one two{left}{left}\x7f", "one t"),
            (f"one\ntwo{up}{paste('!')}", "one!"),
            (f"one{home}x\x1f", "one"),
            (f"one two{word_left}\x1b[D-", "one -two"),
            (f"one two{word_left}\x18\x01\x19", "twoone "),
        ]:
            app.box.clear()
            await app.read(keys)
            assert app.box.text == expected
        assert app.clipboard == "two"
        await app.pilot.press("alt+a", "escape", "!")
        assert app.box.text == "twoone !"


async def test_the_mouse_selects_and_copies(launch):
    async with launch() as app:
        app.box.text = "one 中文\nthree four"
        await app.pilot.pause()
        await app.pilot.mouse_down(app.box, (6, 0))
        await app.pilot.hover(app.box, (7, 1))
        await app.pilot.mouse_up(app.box, (7, 1))
        assert app.clipboard == "中文\nthree"
        await app.pilot.double_click(app.box, (10, 1))
        await app.read("4")
        assert (app.clipboard, app.box.text) == ("four", "one 中文\nthree 4")
