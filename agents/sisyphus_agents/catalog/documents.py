"""Reads a Markdown file with front matter: TOML between +++ lines, or YAML between --- lines."""

import os
import re
import tomllib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from sisyphus_agents.catalog.front_matter import Entry, entries_of, find_opening, plain_key
from sisyphus_agents.config.files import read_text
from sisyphus_agents.protocol.data import Data
from sisyphus_agents.protocol.errors import UsageError
from sisyphus_agents.protocol.text import encodable

DOCUMENT_BYTES = 500_000
_YAML_STARTS = ("'", '"', "[", "{", "|", ">", "- ")
_PROSE_KEYS = ("name", "description", "model")
_FENCE_LINE = re.compile(r"^(?:---|\+\+\+)[ \t]*$", re.MULTILINE)


class Document(Data, frozen=True):
    path: Path
    fence: str  # empty where there is no front matter
    head: str  # padded with blank lines, so that its line numbers are the file's
    body: str

    @classmethod
    def read(cls, path: Path) -> "Document":
        if not os.path.isfile(path):
            raise UsageError(f"{path} is not a file, or is a link to one that is missing.")
        if path.stat().st_size > DOCUMENT_BYTES:
            raise UsageError(f"{path} is over the limit of {DOCUMENT_BYTES:,} bytes.")
        return cls.parse(path, read_text(path))

    @classmethod
    def parse(cls, path: Path, text: str) -> "Document":
        text = text.replace("\r\n", "\n")
        if not (opening := find_opening(text)):
            return cls(path, "", "", text.strip())
        fence, rest = opening[1], text[opening.end() :]
        above = text.count("\n", 0, opening.end())
        if not (closing := re.search(rf"^{re.escape(fence)}[ \t]*$", rest, re.MULTILINE)):
            raise UsageError(f"{path}:{above}: the front matter has no closing {fence} line.")
        return cls(path, fence, "\n" * above + rest[: closing.start()], rest[closing.end() :].strip())

    def fault(self, key: str, problem: str) -> UsageError:
        """Names the line that sets the key, else the first."""
        found = re.search(rf"""^[ \t]*[\["']?{re.escape(key)}["']?[ \t]*[=:.\]]""", self.head, re.MULTILINE | re.I)
        return self.fault_at(self.head.count("\n", 0, found.start()) + 1 if found else 1, problem)

    def fault_at(self, line: int, problem: str) -> UsageError:
        return UsageError(f"{self.path}:{line}: {problem}")

    def require_above_body(self, keys: Iterable[str]) -> None:
        """Refuse one of these keys if it was left out of the front matter by a closing line that came too early."""
        later_fence = _FENCE_LINE.search(self.body)
        start = self.body[: later_fence.start()] if later_fence else self.body.partition("\n")[0]
        for key in keys:
            if re.search(rf"^[ \t]*{re.escape(key)}[ \t]*[:=]", start, re.MULTILINE):
                line = self.head.count("\n") + 1
                raise self.fault_at(line, f"the front matter ends here, above its {key} line. Move that line up.")

    def toml(self) -> dict[str, Any]:
        try:
            return tomllib.loads(self.head)
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            line = found[1] if (found := re.search(r"at line (\d+)", str(error))) else self.head.count("\n")
            raise UsageError(f"{self.path}:{line}: the front matter is not valid TOML: {error}.") from None

    def has(self, key: str) -> bool:
        return plain_key(key) in map(plain_key, self.names())

    def value(self, key: str) -> Any:
        """Return one entry's value, or None if it is missing or empty. Raises UsageError."""
        if self.fence != "---":
            return self.toml().get(key)
        entries = [entry for entry in entries_of(self.head) if plain_key(entry.key) == plain_key(key)]
        values = [self._value_of(entry) for entry in entries]
        if key in _PROSE_KEYS:  # the examples in a description may repeat them
            return next(iter(values), None)
        for entry, value in zip(entries, values, strict=True):
            if value != values[0]:
                raise self.fault_at(entry.line, f"{key} is set twice, here and on line {entries[0].line}. Keep one.")
        return next(iter(values), None)

    def _value_of(self, entry: Entry) -> Any:
        """An unquoted value is taken as text, whatever YAML would make of it."""
        key = plain_key(entry.key)
        written = [line for line in entry.lines if line.strip() and not line.lstrip().startswith("#")]
        lines = [line.strip() for line in written]
        if not lines:
            return None
        if lines[0].startswith(_YAML_STARTS):
            return self._yaml_of(entry, lines)
        if key == "description":  # in prose, "bug #12" is no comment
            return " ".join(lines)
        if key not in _PROSE_KEYS and any(not line[0].isspace() for line in written[1:]):
            problem = f"{entry.key} runs on into a line that is not indented. Is the closing --- line missing?"
            raise self.fault_at(entry.line, problem)
        return " ".join(re.split(r"\s#", line)[0].rstrip() for line in lines)

    def _yaml_of(self, entry: Entry, lines: list[str]) -> Any:
        import yaml

        key = plain_key(entry.key)
        is_list = all(line.startswith("- ") for line in lines)
        text = "\n".join(["", *lines] if is_list else entry.lines)  # a list's items need not line up
        try:
            return yaml.load(f"value: {text.expandtabs(2)}", yaml.BaseLoader)["value"]  # only strings, lists and tables
        except (yaml.YAMLError, RecursionError):
            if key == "description":
                return " ".join(lines)
            if key == "paths":  # YAML takes a bare ** for a reference
                return [line.removeprefix("- ").strip("[]" if line[0] == "[" else "") for line in lines]
            raise self.fault_at(entry.line, f"{entry.key} is not valid YAML. Check its quotes and brackets.") from None

    def text(self, key: str) -> str:
        value = self.value(key) or ""
        if isinstance(value, list) and all(isinstance(one, str) for one in value):
            value = ", ".join(value)
        if not isinstance(value, str):
            raise self.fault(key, f"{key} must be text.")
        return encodable(value).strip()

    def names(self) -> list[str]:
        keys = [entry.key for entry in entries_of(self.head)] if self.fence == "---" else self.toml()
        return [key.lower() for key in keys]

    def flag(self, key: str) -> bool:
        return str(self.value(key)).lower() in ("true", "yes", "on")


def markdown_files(folder: Path, stop_at: str = "") -> Iterator[Path]:
    """In a fixed order, through links, and not below a folder that holds `stop_at`."""
    visited = set()
    for parent, folders, files in os.walk(folder, followlinks=True):
        if (real := os.path.realpath(parent)) in visited:
            folders.clear()
            continue
        visited.add(real)
        last = stop_at in map(str.lower, files)
        folders[:] = [] if last else sorted(name for name in folders if not name.startswith("."))
        yield from (Path(parent, name) for name in sorted(files) if name.lower().endswith(".md") and name[0] != ".")
