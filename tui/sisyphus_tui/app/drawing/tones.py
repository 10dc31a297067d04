"""Turns the name of a tone into a style of the current theme."""

from functools import lru_cache

from rich.style import Style
from textual.color import Color
from textual.theme import Theme

VARIABLES = {"muted": "text-muted", "rule": "border-blurred"} | {
    hue: f"text-{hue}" for hue in ("primary", "secondary", "accent", "success", "warning", "error")
}


def style_of(tone: str, theme: Theme) -> Style:
    """A tone is some of the words of VARIABLES, "selected", and Rich's attributes such as "bold"."""
    return Style.chain(Style.null(), *(_word(word, theme) for word in tone.split()))


def _word(word: str, theme: Theme) -> Style:
    if word == "selected":
        return Style(bold=True) if theme.ansi else Style(bgcolor=_color(theme.variables["selection"]).color)
    if word == "muted" and theme.variables["text-muted"] == "ansi_default":
        return Style(dim=True)
    return _color(theme.variables[VARIABLES[word]]) if word in VARIABLES else Style.parse(word)


@lru_cache(maxsize=128)
def _color(value: str) -> Style:
    return Style(color=Color.parse(value).rich_color)
