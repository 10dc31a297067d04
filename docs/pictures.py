"""Plays the demo in the real app and saves the manual's pictures: `python docs/pictures.py`."""

import asyncio
import html
import itertools
import os
from collections.abc import Callable, Iterator
from pathlib import Path

from rich.cells import cell_len
from rich.color import Color
from rich.style import Style
from textual.strip import Strip

from sisyphus_agents.config.sources import read_sources
from sisyphus_tui.app.application import SisyphusApp
from sisyphus_tui.demo import PROMPT, stage

FOLDER = Path(__file__).with_name("pictures")
PATIENCE = 120  # seconds
WIDTH, HEIGHT, MARGIN = 9, 19, 10  # of a cell, and around the screen
FONT = "font:15px 'DejaVu Sans Mono',Menlo,Consolas,monospace;white-space:pre"
# Frames are drawn as strokes, since a font's own do not meet from one line to the next.
STROKES = {
    "─": "M0 9.5h9",
    "│": "M4.5 0v19",
    "├": "M4.5 0v19m0 -9.5h4.5",
    "┤": "M4.5 0v19m0 -9.5h-4.5",
    "┃": "M3.5 0v19m1 0v-19m1 0v19",
    "▌": "M0.5 0v19m1 0v-19m1 0v19m1 0v-19",
    "▐": "M5.5 0v19m1 0v-19m1 0v19m1 0v-19",
    "╭": "M9 9.5q-4.5 0 -4.5 4.5v5",
    "╮": "M0 9.5q4.5 0 4.5 4.5v5",
    "╰": "M9 9.5q-4.5 0 -4.5 -4.5v-5",
    "╯": "M0 9.5q4.5 0 4.5 -4.5v-5",
}


def shapes(strip: Strip, base: Style) -> Iterator[str]:
    """Each character is set in its own cell, so the picture holds in whatever font the reader has."""
    x = 0
    for text, own, _ in strip.simplify():
        style = base + own
        assert style.color and style.bgcolor
        ink, ground = map(hexadecimal, (style.bgcolor, style.color) if style.reverse else (style.color, style.bgcolor))
        size = f'width="{cell_len(text) * WIDTH}" height="{HEIGHT}"'
        if style.reverse or style.bgcolor != base.bgcolor:
            yield f'<rect x="{x}" {size} fill="{ground}"/>'
        look = ' font-weight="bold"' * bool(style.bold) + ' font-style="italic"' * bool(style.italic)
        for frame, characters in itertools.groupby(text, lambda one: one if one in STROKES else ""):
            run = "".join(characters)
            if frame:
                paths = [f"M0 9.5h{len(run) * WIDTH}"] if frame == "─" else [STROKES[frame]] * len(run)
                for at, path in enumerate(paths):
                    yield f'<path transform="translate({x + at * WIDTH})" d="{path}" stroke="{ink}"/>'
            elif run.strip():
                places = " ".join(str(x + cell_len(run[:at]) * WIDTH) for at in range(len(run.rstrip())))
                yield f'<text x="{places}" y="14.5" fill="{ink}"{look}>{html.escape(run.rstrip(), False)}</text>'
            x += cell_len(run) * WIDTH


def hexadecimal(colour: Color) -> str:
    return colour.get_truecolor().hex


def save(app: SisyphusApp, name: str) -> None:
    width, height = app.size.width * WIDTH + 2 * MARGIN, app.size.height * HEIGHT + 2 * MARGIN
    rows = (
        f'<g transform="translate({MARGIN} {MARGIN + y * HEIGHT})">{"".join(shapes(strip, app.screen.rich_style))}</g>'
        for y, strip in enumerate(app.screen._compositor.render_strips())
    )
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" xml:space="preserve" width="{width}" viewBox="0 0 {width} {height}">',
        f"<style>svg{{{FONT}}}text{{white-space:pre}}path{{fill:none}}g rect{{shape-rendering:crispEdges}}</style>",
        f'<rect width="{width}" height="{height}" rx="8" fill="{app.current_theme.background}"/>',
        *rows,
        "</svg>\n",
    ]
    FOLDER.mkdir(exist_ok=True)
    (FOLDER / f"{name}.svg").write_text("\n".join(parts), "utf-8")


async def until(condition: Callable[[], object]) -> None:
    async with asyncio.timeout(PATIENCE):
        while not condition():
            await asyncio.sleep(0.02)


async def play(app: SisyphusApp) -> None:
    def both_stream() -> bool:
        lanes = [lane for lane in app.ctx.view.lanes.values() if lane.started.name == "implementer"]
        return len(lanes) == 2 and all(lane.live and len(lane.transcript.tail) > 70 for lane in lanes)

    async with app.run_test(size=(80, 24)) as pilot:
        await until(lambda: (plan := app.ctx.view.plan) and plan.stage == "awaiting")
        await pilot.press("f3")
        await pilot.pause(0.3)
        save(app, "plan")
        await pilot.resize_terminal(160, 44)
        await pilot.press("y")
        await until(both_stream)
        await pilot.pause(0.1)
        save(app, "busy")
        await until(lambda: app.ctx.view.ended)
        await pilot.resize_terminal(164, 46)
        await pilot.press("f5", "d")
        await until(lambda: app.screen is not app.cockpit)
        await pilot.pause(0.3)
        await pilot.press("c", *"Say in a comment why no token is kept here.", "enter")
        await pilot.pause(0.3)
        save(app, "diff")


async def main() -> None:
    os.environ.pop("NO_COLOR", None)
    with stage() as options:
        app = SisyphusApp(options, read_sources(options), PROMPT, demo=True)
        try:
            await play(app)
        finally:
            await app.ctx.connection.end()


if __name__ == "__main__":
    asyncio.run(main())
