"""Cuts growing Markdown into blocks without parsing it, so that only the last one is ever laid out again."""

import re
from copy import copy

from sisyphus_tui.app.transcript.blocks import GAP, PIECE_CHARS, Block, CodeBlock, pieces
from sisyphus_tui.app.transcript.markdown import Prose

_FENCE = re.compile(r"(`{3,}(?!.*`)|~{3,})\s*([\w+#-]*)")
_ITEM = re.compile(r"(?:[-*+]|(\d{1,9})[.)])(?: +|$)")
_TABLE_RULE = re.compile(r"(?=.*\|)(?=.*-)[ |:-]+$")
_LIST_LINES, _CODE_LINES, _MOST_LINES = 8, 16, 48


class Splitter:
    def __init__(self, bad_citations: tuple[str, ...] = ()) -> None:
        self.bad_citations = bad_citations
        self._read = ""  # whole lines only
        self._scan = _Scan(bad_citations)

    def split(self, text: str, live: bool = False) -> list[Block]:
        if not text.startswith(self._read):
            self._read, self._scan = "", _Scan(self.bad_citations)
        *whole, partial = text[len(self._read) :].split("\n")
        for line in whole:
            self._scan.take(line)
        self._read = text[: len(text) - len(partial)]
        trial = copy(self._scan)
        trial.blocks, trial.lines = list(trial.blocks), list(trial.lines)
        if partial.strip("`-= " if live else ""):  # half a fence or a list mark would flicker
            trial.take(partial)
        trial.close()
        return trial.blocks


class _Scan:
    """Reads line by line. `lines` is the open block, less the indent of the list item that holds it."""

    def __init__(self, bad_citations: tuple[str, ...]) -> None:
        self.bad_citations = bad_citations
        self.blocks: list[Block] = []
        self.lines: list[str] = []
        self.size = self.indent = 0
        self.fence = self.language = ""
        self.after_blank = self.in_list = False
        self.number: int | None = None  # of the last item of the outermost list
        self.first_number: int | None = None

    def take(self, line: str) -> None:
        line = line.removesuffix("\r").expandtabs(4)
        body = line.lstrip(" ")
        indent = len(line) - len(body)
        if self.fence:
            self._take_code(line, body, indent)
        elif not body:
            self.after_blank = True
        else:
            self._take_prose(line, body, indent)
            self.after_blank = False

    def close(self) -> None:
        text = "\n".join(self.lines)
        if self.lines and self.fence:
            self.blocks += [CodeBlock(piece, self.language, self.indent) for piece in pieces(text, 2 * PIECE_CHARS)]
        elif self.lines:
            cited = tuple(citation for citation in self.bad_citations if citation in text)
            parts = pieces(text, 2 * PIECE_CHARS if self._is_table() else PIECE_CHARS)
            self.blocks += [Prose(piece, self.indent, self.first_number, cited) for piece in parts]
        self.lines, self.size = [], 0

    def _take_code(self, line: str, body: str, indent: int) -> None:
        if body.startswith(self.fence) and not body.rstrip().strip(self.fence[0]) and indent < self.indent + 4:
            self.close()
            self.fence = ""
            return
        # The lexer starts afresh in each block, so cut after an empty line, and outside long strings and comments.
        if len(self.lines) >= _MOST_LINES or (len(self.lines) >= _CODE_LINES and not self.lines[-1]):
            code = "\n".join(self.lines)
            unclosed = code.count('"""') % 2 or code.count("`") % 2 or code.rfind("/*") > code.rfind("*/")
            if not unclosed or len(self.lines) >= 2 * _MOST_LINES:
                self.close()
        self.lines.append(line[min(indent, self.indent) :])

    def _take_prose(self, line: str, body: str, indent: int) -> None:
        item = _ITEM.match(body)
        fence = _FENCE.match(body) if indent < 4 or self.in_list else None
        after_code = not self.lines and bool(self.blocks)
        outermost = indent < 2 and bool(item or fence or self.after_blank or after_code or body[0] == "#")
        continues = self.in_list and (not outermost or bool(item and bool(item[1]) == (self.number is not None)))
        if outermost:
            counted = self.number + 1 if continues and self.number is not None else None
            self.number = (counted or int(item[1])) if item and item[1] else None
            self.in_list = bool(item)
        full = len(self.lines) >= _MOST_LINES or self.size > PIECE_CHARS // 2
        if full and self._is_table() and not (self.after_blank or outermost):
            header = self.lines[:2]
            self.close()
            self.lines = header
        elif (
            fence
            or full
            or not self.lines
            or indent < self.indent
            or (outermost and (not continues or len(self.lines) >= _LIST_LINES))
        ):
            self.close()
            apart = self.after_blank or fence or after_code or (outermost and not item)
            if self.blocks and apart and not continues:
                self.blocks.append(GAP)
            self.indent = indent if self.in_list or fence else 0
            self.first_number = self.number if outermost else None
        elif self.after_blank:
            self.lines.append("")
        if fence:
            self.fence, self.language = fence.groups()
        else:
            self.lines.append(line[self.indent :])
            self.size += len(line)

    def _is_table(self) -> bool:
        return len(self.lines) > 1 and bool(_TABLE_RULE.match(self.lines[1]))
