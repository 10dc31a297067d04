"""Reads a Markdown file with front matter: TOML between +++ lines, or YAML between --- lines."""

import os
import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from sisyphus_agents.config.files import read_text
from sisyphus_agents.protocol.data import Data
from sisyphus_agents.protocol.errors import UsageError
from sisyphus_agents.protocol.text import encodable

DOCUMENT_BYTES = 500_000
_OPENING = re.compile(r"\s*(\+\+\+|---)[ \t]*\n")
_YAML_KEY = re.compile(r"""^["']?([\w-]+)["']?[ \t]*:""", re.MULTILINE)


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
        if not (opening := _OPENING.match(text)):
            return cls(path, "", "", text.strip())
        fence, rest, above = opening[1], text[opening.end() :], opening[0].count("\n")
        if not (closing := re.search(rf"^{re.escape(fence)}[ \t]*$", rest, re.MULTILINE)):
            raise UsageError(f"{path}:{above}: the front matter has no closing {fence} line.")
        return cls(path, fence, "\n" * above + rest[: closing.start()], rest[closing.end() :].strip())

    def fault(self, key: str, problem: str) -> UsageError:
        """Names the line that sets the key, else the first."""
        found = re.search(rf"""^[ \t]*[\["']?{re.escape(key)}["']?[ \t]*[=:.\]]""", self.head, re.MULTILINE | re.I)
        line = self.head.count("\n", 0, found.start()) + 1 if found else 1
        return UsageError(f"{self.path}:{line}: {problem}")

    def toml(self) -> dict[str, Any]:
        try:
            return tomllib.loads(self.head)
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            line = found[1] if (found := re.search(r"at line (\d+)", str(error))) else self.head.count("\n")
            raise UsageError(f"{self.path}:{line}: the front matter is not valid TOML: {error}.") from None

    def value(self, key: str) -> Any:
        """One entry, or None.

        YAML is read an entry at a time, and an unquoted value is taken as text, because files written for other
        tools hold lines that YAML refuses: `description: Use when: ...`, `argument-hint: [a] [b]`.
        """
        if self.fence != "---":
            return self.toml().get(key)
        parts = _YAML_KEY.split(self.head)
        raw = dict(zip(map(str.lower, parts[1::2]), parts[2::2], strict=True)).get(key.lower(), "")
        lines = [line.strip() for line in raw.splitlines() if line.strip() and not line.lstrip().startswith("#")]
        if not lines:
            return None
        if not lines[0].startswith(("'", '"', "[", "{", "|", ">", "- ")):
            # In prose, "bug #12" is no comment.
            return " ".join(lines if key == "description" else (line.partition(" #")[0].rstrip() for line in lines))
        import yaml

        try:
            return yaml.load(f"value: {raw}", yaml.BaseLoader)["value"]  # builds only strings, lists and tables
        except (yaml.YAMLError, RecursionError):
            if key == "description":
                return " ".join(lines)
            if key == "paths":  # YAML takes a bare ** for a reference
                return [line.removeprefix("- ").strip("[]" if line[0] == "[" else "") for line in lines]
            raise self.fault(key, f"{key} is not valid YAML. Check its quotes and brackets.") from None

    def text(self, key: str) -> str:
        value = self.value(key) or ""
        if isinstance(value, list) and all(isinstance(one, str) for one in value):
            value = ", ".join(value)
        if not isinstance(value, str):
            raise self.fault(key, f"{key} must be text.")
        return encodable(value).strip()

    def names(self) -> list[str]:
        return [key.lower() for key in (_YAML_KEY.findall(self.head) if self.fence == "---" else self.toml())]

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
