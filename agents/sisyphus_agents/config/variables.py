"""Fills `${VAR}` and `${VAR:-default}` into a setting."""

import re
from collections.abc import Mapping

_VARIABLE = re.compile(r"\$\{([A-Za-z_]\w*)(?::-([^}]*))?\}")


class Filler:
    def __init__(self, variables: Mapping[str, str]) -> None:
        self._variables = variables
        self.used: dict[str, str] = {}
        self.missing: list[str] = []  # these stay as written

    def fill(self, text: str) -> str:
        return _VARIABLE.sub(self._value, text)

    def _value(self, match: re.Match[str]) -> str:
        name, default = match.groups()
        if self._variables.get(name) or (name in self._variables and default is None):
            self.used[name] = self._variables[name]
            return self.used[name]
        if default is None and name not in self.missing:
            self.missing.append(name)
        return match[0] if default is None else default
