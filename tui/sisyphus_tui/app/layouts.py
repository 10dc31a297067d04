"""Makes a shortcut the same key in every keyboard layout.

Under the kitty keyboard protocol a terminal reports Ctrl and the layout's own letter, such as a Cyrillic one.
"""

import re

_REPORT = re.compile(r"\x1b\[(\d+)(?::\d*(?::(\d*))?)?(?:;(\d*)(?::\d*)?)?(;[\d:]*)?u")
_SHORTCUT = 0b111110  # Alt, Ctrl, Super, Hyper or Meta
_NOT_LATIN = range(0x370, 0xE000)  # above these come the protocol's function keys
# For a terminal that does not report the key's place: the usual Russian, Ukrainian, Belarusian, Greek and Hebrew ones.
_PLACES = {
    ord(letter): ord(place)
    for letters, places in (
        ("йцукенгшщзхъфывапролджэячсмитьбюёіїєў", "qwertyuiop[]asdfghjkl;'zxcvbnm,.`s]'o"),
        ("ςερτυθιοπασδφγηξκλζχψωβνμ", "wertyuiopasdfghjklzxcvbnm"),
        ("קראטוןםפשדגכעיחלךזסבהנמצ", "ertyuiopasdfghjklzxcvbnm"),
    )
    for letter, place in zip(letters, places, strict=True)
}


def in_latin(sequence: str) -> str:
    """The report as a Latin layout would give it, and without the alternate keys, which Textual cannot read."""
    if not (report := _REPORT.fullmatch(sequence)):
        return sequence
    code, place, modifiers, text = report.groups("")
    if int(code) in _NOT_LATIN and (int(modifiers or 1) - 1) & _SHORTCUT and not text.strip(";"):
        code = place or str(_PLACES.get(ord(chr(int(code)).lower()[0]), code))
    return f"\x1b[{code}{f';{modifiers}{text}' if modifiers or text else ''}u"
