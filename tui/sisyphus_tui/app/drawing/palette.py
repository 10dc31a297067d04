"""Turns the roles of a line into the current theme's styles."""

from rich.segment import Segment
from rich.style import Style
from textual.color import Color
from textual.strip import Strip
from textual.widget import Widget

from sisyphus_tui.app.drawing.spans import Line

_COLOURS = ("primary", "secondary", "accent", "success", "warning", "error")
_KEPT_STRIPS = 400


class Palette:
    """A role is one of the theme's colours, a Rich attribute such as `bold`, or one of those defined here."""

    def __init__(self, widget: Widget) -> None:
        self._variables = variables = widget.app.theme_variables
        self._base = widget.rich_style
        background = widget.background_colors[1]
        foreground, muted = Color.parse(variables["foreground"]), variables["foreground-muted"]
        # The terminal's own colours are unknown, so they cannot be mixed.
        mixes = foreground.ansi is None and background.ansi is None

        def tint(name: str, share: float) -> Style:
            return Style(bgcolor=background.blend(Color.parse(variables[name]), share, 1).rich_color if mixes else None)

        self._roles = {name: Style(color=Color.parse(variables[f"text-{name}"]).rich_color) for name in _COLOURS}
        self._roles |= {
            "muted": Style(dim=True) if "ansi_default" in muted else Style(color=Color.parse(muted).rich_color),
            "rule": Style(color=Color.parse(variables["border-blurred"]).rich_color),
            "cursor": Style(bgcolor=Color.parse(variables["panel"]).rich_color) if mixes else Style(bold=True),
            "faint": Style(color=background.blend(foreground, 0.36, 1).rich_color) if mixes else Style(dim=True),
            "code": tint("foreground", 0.05),
            "band": tint("primary", 0.13),
            "added": tint("success", 0.15),
            "removed": tint("error", 0.17),
            "added-word": tint("success", 0.36) if mixes else Style(bold=True, underline=True),
            "removed-word": tint("error", 0.38) if mixes else Style(bold=True, underline=True),
            "selected": tint("primary", 0.45) if mixes and not widget.app.no_color else Style(reverse=True),
            "match": self._roles["warning"] + Style(bold=True, underline=True),
            "current": self._roles["warning"] + Style(bold=True, reverse=True),
        }
        self._styles: dict[str, Style] = {}
        self._strips: dict[tuple[Line, int], Strip] = {}

    def suits(self, widget: Widget) -> bool:
        return widget.app.theme_variables is self._variables and widget.rich_style == self._base

    def style(self, roles: str) -> Style:
        if (style := self._styles.get(roles)) is None:
            parts = [self._roles[role] if role in self._roles else Style.parse(role) for role in roles.split()]
            style = self._styles[roles] = Style.combine([self._base, *parts])
        return style

    def strip(self, line: Line, width: int) -> Strip:
        if (strip := self._strips.get((line, width))) is None:
            if len(self._strips) > _KEPT_STRIPS:
                self._strips.clear()
            segments = [Segment(text, self.style(role)) for text, role, _ in line.margin if text]
            segments += [Segment(text, self.style(f"{line.fill} {role}")) for text, role, _ in line.spans if text]
            strip = self._strips[line, width] = Strip(segments).adjust_cell_length(width, self.style(line.fill))
        return strip
