"""Reads `/name argument` in a message."""

import re
from typing import NamedTuple

BUILT_IN = "sisyphus:"  # before its name, gives a built-in command whose name one of the user's has taken
_SLASH = re.compile(r"/(\S+)\s*(.*)", re.DOTALL)
_PLAIN_NAME = re.compile(r"[\w:-]+")


class SlashCall(NamedTuple):
    name: str
    argument: str

    @property
    def may_be_path(self) -> bool:
        """Such as /etc/hosts: an ordinary message, unless a command has that very name."""
        return not _PLAIN_NAME.fullmatch(self.name)


def parse_slash(text: str) -> SlashCall | None:
    found = _SLASH.fullmatch(text.strip())
    return SlashCall(found[1], found[2]) if found else None
