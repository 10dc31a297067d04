"""A Jupyter notebook as text with one section for each cell, and back again with the other cells untouched."""

import contextlib
import json
import re
import secrets
from collections.abc import Sequence
from typing import Any

from sisyphus_agents.protocol.errors import Refusal
from sisyphus_agents.protocol.text import clip, printable
from sisyphus_agents.workspace.files.textfile import TextFile, plain

HOW_TO_EDIT = (
    "[A notebook, shown by cell. Edit this text: a line <<code cell>> or <<markdown cell>> starts a new cell. "
    "Outputs change only when the notebook is run.]"
)
OUTPUT_BYTES = 2_000  # for one cell
_EMPTY = b'{\n "cells": [],\n "metadata": {},\n "nbformat": 4,\n "nbformat_minor": 5\n}\n'
_HEADER = re.compile(r"^<<(code|markdown|raw) cell(?: ([\w-]+))?>>(?:\n|\Z)", re.MULTILINE)
_OUTPUT = re.compile(r"^<<output>>(?:\n|\Z)", re.MULTILINE)
# A cell's own line that looks like one of these two is shown behind a backslash.
_MARKER = r"\\*<<(?:output|(?:code|markdown|raw) cell(?: [\w-]+)?)>>$"

Cell = dict[str, Any]


class Notebook(TextFile):
    """Raises ValueError unless the data is a notebook of format 4. No data is an empty notebook."""

    def __init__(self, data: bytes) -> None:
        super().__init__(data)
        self._json = TextFile(data or _EMPTY)
        if self.undecoded_line:
            raise ValueError("not UTF-8")
        try:
            self._book = json.loads(self._json.text)
            cells = self._book["cells"]
            names = [str(cell.get("id", "")) for cell in cells]
            if len(set(names)) < len(names) or not all(re.fullmatch(r"[\w-]+", name) for name in names):
                names = [str(number) for number in range(1, len(cells) + 1)]
            self._cells: dict[str, Cell] = dict(zip(names, cells, strict=True))
            self.text = "".join(_section(name, cell) for name, cell in self._cells.items())
        except (LookupError, TypeError, AttributeError, RecursionError):
            raise ValueError("not a notebook") from None

    def spliced(self, spans: Sequence[tuple[int, int]], new: str) -> bytes:
        ends, starts = [0, *(end for _, end in spans)], [*(start for start, _ in spans), len(self.text)]
        text = plain(new).join(self.text[end:start] for end, start in zip(ends, starts, strict=True))
        if text == self.text and self.data:
            return self.data
        if text.lstrip().startswith("{"):  # the whole notebook, as JSON
            try:
                Notebook(text.encode())
            except ValueError:
                raise Refusal(
                    "Not changed: that is not a notebook's JSON. Start each cell with <<code cell>>."
                ) from None
        else:
            text = self._as_json(self._parse(text))
        return self._json.spliced([(0, len(self._json.text))], text)

    def _parse(self, text: str) -> list[Cell]:
        before, *parts = _HEADER.split(text)
        if before.strip():
            raise Refusal("Not changed: a notebook starts with a line <<code cell>> or <<markdown cell>>.")
        unused, cells = dict(self._cells), []
        for kind, name, body in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
            source, *output = _OUTPUT.split(body)
            old = unused.pop(name, None) or self._new_cell()
            if output and [one.strip() for one in output] != [_escaped(_output(old)).strip()]:
                raise Refusal("Not changed: an output cannot be edited or moved. Quote only the cell's source.")
            cells.append(_changed(old, kind, _unescaped(source.removesuffix("\n")), keeps_output=bool(output)))
        return cells

    def _new_cell(self) -> Cell:
        has_ids = self._book.get("nbformat_minor", 0) >= 5
        return {"cell_type": "", **({"id": secrets.token_hex(4)} if has_ids else {}), "metadata": {}, "source": []}

    def _as_json(self, cells: list[Cell]) -> str:
        """Laid out as the file is, so that its diff shows only the change."""
        old = self._json.text
        indent = found[1] if (found := re.match(r"\s*\{\n([ \t]*)", old)) else None
        escapes = old.isascii() and re.search(r"(?<!\\)\\u(?!00[0-7])", old) is not None
        text = json.dumps(self._book | {"cells": cells}, indent=indent, ensure_ascii=escapes)
        return text.encode(errors="backslashreplace").decode() + old[len(old.rstrip()) :]


def _changed(old: Cell, kind: str, source: str, keeps_output: bool) -> Cell:
    cell = old | {"cell_type": kind}
    if source != _text(old["source"]):
        cell["source"] = re.findall(r"[^\n]*\n|[^\n]+", source)
    if kind != "code":
        return {key: value for key, value in cell.items() if key not in ("outputs", "execution_count")}
    cell.pop("attachments", None)
    if old["cell_type"] != "code" or (_output(old) and not keeps_output):
        return dict(sorted((cell | {"execution_count": None, "outputs": []}).items()))
    return cell


def _section(name: str, cell: Cell) -> str:
    if cell["cell_type"] not in ("code", "markdown", "raw"):
        raise ValueError("an unknown kind of cell")
    section = f"<<{cell['cell_type']} cell {name}>>\n{_escaped(_text(cell['source']))}\n"
    output = _output(cell)
    return f"{section}<<output>>\n{_escaped(output)}\n" if output else section


def _output(cell: Cell) -> str:
    """The text of a cell's outputs. Plots and other rich data are only named."""
    parts = []
    for output in cell.get("outputs", ()):
        if output["output_type"] == "stream":
            parts.append(_text(output["text"]))
        elif output["output_type"] == "error":
            parts.append("\n".join(output["traceback"]) or f"{output['ename']}: {output['evalue']}")
        else:
            parts.append(_text(output["data"].get("text/plain", "")))
            parts += [f"({kind} not shown)" for kind in output["data"] if kind != "text/plain"]
    text = "\n".join(part.rstrip() for part in parts if part.strip())
    return clip(printable(text), OUTPUT_BYTES).strip()


def _text(lines: str | list[str]) -> str:
    return plain("".join(lines))


def _escaped(text: str) -> str:
    return re.sub(f"(?m)^(?={_MARKER})", r"\\", text)


def _unescaped(text: str) -> str:
    return re.sub(rf"(?m)^\\(?={_MARKER})", "", text)


def text_file(name: str, data: bytes) -> TextFile:
    """By cell for a notebook, unless it is damaged, as by a merge conflict. Raises ValueError for binary data."""
    if name.lower().endswith(".ipynb"):
        with contextlib.suppress(ValueError):
            return Notebook(data)
    return TextFile(data)
