"""Random keys, clicks, pastes and resizes in a busy turn, and random text in lines."""

import random

import pytest
from rich.cells import cell_len
from textual import events

from sisyphus_tui.app.drawing.lines import fit, line, wrapped
from sisyphus_tui.app.drawing.spans import Span
from sisyphus_tui.app.panels.side import shares
from support.harness import delegate, write
from support.model import Cut, call

KEYS = [*"mcxrynsadetwu12/[", "enter", "escape", "tab", "up", "down", "left", "right", "pageup", "end", "shift+up"]
ANYWHERE = ["f1", "f2", "f3", "f4", "f5", "f6", "f7", "ctrl+o", "shift+tab", "pageup", "pagedown", "tab"]
SIZES = [(160, 48), (80, 24), (20, 6), (100, 30), (40, 12), (3, 3)]


@pytest.mark.parametrize("seed", [1, 2])
async def test_busy_turn_survives_anything_and_keeps_the_draft(harness, launch, caplog, seed):
    chance = random.Random(seed)
    steps = [{"id": str(number), "title": f"Step [/{number}] 第一"} for number in range(1, 5)]
    harness.script("explore", then=Cut("looking [/oops] " * 30, silent=True))
    harness.script(
        "main",
        [*(delegate("explore", f"Part {number}.") for number in range(10)), write("a.txt")],
        call("ask_user_question", question="Which?", options=["one", "two"]),
        [call("start_plan", request="Plan."), call("submit_plan", title="Plan", steps=steps)],
        then=Cut("streaming on", silent=True),
    )
    async with launch("Go.", preset="standard", permissions="ask", watch=True) as terminal:
        app, draft = terminal.app, ""
        await terminal.see("explore-1", "needs your permission")
        for _ in range(90):
            roll, in_cockpit = chance.random(), app.screen is app.cockpit
            at_prompt = in_cockpit and terminal.focus == "PromptBox"
            if roll < 0.08:
                await terminal.pilot.resize_terminal(*chance.choice(SIZES))
            elif roll < 0.16 and in_cockpit:
                text = chance.choice(["[/b] ", "第一行\nsecond ", "long line\n" * 30])
                app.post_message(events.Paste(text))
                draft += text
                await terminal.until(lambda draft=draft: terminal.draft == draft)
            elif roll < 0.22 and in_cockpit and app.size.width > 100:
                spot = (chance.randrange(100, app.size.width), chance.randrange(2, app.size.height - 1))
                await terminal.pilot.click(offset=spot, times=chance.choice([1, 2]))
            elif roll < 0.5 and not in_cockpit:
                await terminal.press("escape")
            elif roll < 0.35 or (at_prompt and roll < 0.8):
                await terminal.press(chance.choice(ANYWHERE[:-1] if at_prompt else ANYWHERE))
            elif at_prompt:
                await terminal.type("word ")
                draft += "word "
            else:
                answering = in_cockpit and terminal.focus == "waiting"
                await terminal.press(chance.choice(KEYS))
                if answering:  # the queue may just have emptied, and given the key to the prompt
                    draft = terminal.draft
            assert app.is_running
        await terminal.until(lambda: terminal.draft.endswith(draft))
        assert not [record for record in caplog.records if record.name.startswith("sisyphus_tui")]


def test_lines_fill_their_width_exactly_and_hold_no_control_code():
    chance = random.Random(3)

    def text():
        return "".join(
            chance.choices(["a", " ", "第", "\t", "\n", "\x1b[31m", "\x07", "\udc80", "[/b]"], k=chance.randrange(30))
        )

    for _ in range(500):
        width = chance.randrange(60)
        for one in (line(text(), text(), right=[Span(text())]), *wrapped(text(), width)):
            drawn = "".join(span.text for span in fit(one, width))
            assert cell_len(drawn) == width and drawn.isprintable()


def test_panels_share_all_the_room_and_none_is_starved_for_another():
    chance = random.Random(4)
    for _ in range(300):
        wanted, room = [chance.randrange(1, 40) for _ in range(4)], chance.randrange(4, 60)
        heights = shares(wanted, [1] * 4, room)
        assert sum(heights) == room
        assert all(got >= min(want, room // 4) for got, want in zip(heights, wanted, strict=True))
        assert all(got <= want for got, want in zip(heights[:-1], wanted, strict=False))
