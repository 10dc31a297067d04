"""Loads and validates themes: the shipped TOML files, then the user's own."""

from pathlib import Path

import msgspec
from textual.color import Color, ColorParseError
from textual.theme import Theme

import sisyphus_themes
from sisyphus_agents.config.files import read_toml
from sisyphus_agents.protocol.errors import UsageError

DEFAULT = "sisyphus"
TERMINAL = "terminal"


class Colors(msgspec.Struct, forbid_unknown_fields=True):
    background: str
    surface: str
    selection: str
    border: str
    foreground: str
    muted: str
    primary: str
    secondary: str
    accent: str
    success: str
    warning: str
    error: str


class ThemeFile(msgspec.Struct, forbid_unknown_fields=True):
    colors: Colors
    dark: bool = True
    description: str = ""


class Themes(msgspec.Struct):
    by_name: dict[str, Theme] = msgspec.field(default_factory=dict)
    descriptions: dict[str, str] = msgspec.field(default_factory=dict)
    faults: list[str] = msgspec.field(default_factory=list)


def load_themes(own_folder: Path) -> Themes:
    """A faulty file disables only itself."""
    themes = Themes()
    shipped = sorted(
        Path(sisyphus_themes.__file__).parent.glob("*.toml"), key=lambda path: (path.stem != DEFAULT, path)
    )
    for path in (*shipped, *sorted(own_folder.glob("*.[tT][oO][mM][lL]"))):
        try:
            written = _read(path)
        except UsageError as fault:
            themes.faults.append(str(fault))
        else:
            name = "-".join(path.stem.lower().split())
            themes.by_name[name], themes.descriptions[name] = _build(name, written), written.description
    return themes


def _read(path: Path) -> ThemeFile:
    try:
        written = msgspec.convert(read_toml(path), ThemeFile)
    except msgspec.ValidationError as error:
        raise UsageError(f"{path} is not a valid theme: {error}.") from None
    for key, value in msgspec.structs.asdict(written.colors).items():
        try:
            setattr(written.colors, key, Color.parse(value.strip().lower()).hex)
        except ColorParseError:
            raise UsageError(f'{path}: colors.{key}: {value!r} is not a colour. Write one like "#e8b062".') from None
    return written


def _build(name: str, written: ThemeFile) -> Theme:
    colors = written.colors
    ansi = colors.background.startswith("ansi_")
    hues = {hue: getattr(colors, hue) for hue in ("primary", "secondary", "accent", "success", "warning", "error")}
    variables = {f"text-{hue}": value for hue, value in hues.items()} | {
        "text": colors.foreground,
        "text-muted": colors.muted,
        "foreground-muted": colors.muted,
        "border": colors.primary,
        "border-blurred": colors.border,
        "scrollbar": colors.border,
        "scrollbar-hover": colors.muted,
        "scrollbar-active": colors.primary,
        "scrollbar-background": colors.background,
        "scrollbar-background-hover": colors.background,
        "scrollbar-background-active": colors.background,
        "scrollbar-corner-color": colors.background,
        "ansi-background": "ansi_black" if written.dark else "ansi_white",
        "ansi-foreground": "ansi_white" if written.dark else "ansi_black",
    }
    return Theme(
        name,
        **hues,
        foreground=colors.foreground,
        background=colors.background,
        surface=colors.surface,
        panel=colors.selection,
        dark=written.dark,
        ansi=ansi,
        variables=variables,
    )
