"""The shipped themes can be read, and the user's own are checked."""

from pathlib import Path

import pytest
from textual.color import Color

import sisyphus_themes
from sisyphus_tui.app.themes import load_themes

SHIPPED = (Path(sisyphus_themes.__file__).parent / "light.toml").read_text()


def luminance(colour):
    linear = [
        one / 12.92 if one <= 0.04045 else ((one + 0.055) / 1.055) ** 2.4 for one in Color.parse(colour).normalized
    ]
    return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2]


def test_shipped_text_colours_have_enough_contrast(tmp_path):
    themes = load_themes(tmp_path)
    assert {"sisyphus", "light", "high-contrast", "terminal"} < set(themes.by_name) and not themes.faults
    for theme in (theme for theme in themes.by_name.values() if not theme.ansi):
        for name in (name for name in theme.variables if name.startswith("text")):
            for ground in (theme.background, theme.surface):
                low, high = sorted(map(luminance, (theme.variables[name], ground)))
                assert (high + 0.05) / (low + 0.05) >= (7 if theme.name == "high-contrast" else 4.5), (theme.name, name)


def test_own_theme_loads_as_users_save_it(tmp_path):
    (tmp_path / "My Theme.toml").write_text(SHIPPED.replace("#96500a", "#ABCDEF"), "utf-8-sig", newline="\r\n")
    assert load_themes(tmp_path).by_name["my-theme"].primary == "#ABCDEF"


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [("#96500a", "#96x", "colors.primary"), ("muted", "mutde", "mutde"), ("false", '"no"', "dark"), ("]", "", "TOML")],
)
def test_faulty_theme_is_named_and_disables_only_itself(tmp_path, old, new, named):
    (tmp_path / "mine.toml").write_text(SHIPPED.replace(old, new))
    themes = load_themes(tmp_path)
    [fault] = themes.faults
    assert "mine.toml" in fault and named in fault
    assert "mine" not in themes.by_name and "light" in themes.by_name


async def test_unknown_theme_is_named_and_the_picker_only_previews(harness, launch):
    harness.config = 'theme = "neon"'
    async with launch() as terminal:
        await terminal.see('there is no theme "neon"')
        await terminal.submit("/theme ")
        await terminal.see("Ink on warm paper")
        await terminal.type("terminal")
        await terminal.until(lambda: terminal.app.theme == "terminal")
        await terminal.press("escape")
        await terminal.until(lambda: terminal.app.theme == "sisyphus")
        await terminal.submit("/theme light")
        light = Color.parse(terminal.ctx.themes.by_name["light"].primary).rich_color
        header = terminal.app.cockpit.header
        await terminal.until(lambda: any(segment.style.color == light for segment in header.render_line(0)))


async def test_no_color_paints_no_colour(launch, monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    async with launch("Hello.") as terminal:
        await terminal.see("Done.")
        await terminal.press("ctrl+p")
        await terminal.see("/resume")
        styles = {segment.style for strip in terminal.app.screen._compositor.render_strips() for segment in strip}
        assert all(colour is None or colour.is_default for one in styles if one for colour in (one.color, one.bgcolor))
