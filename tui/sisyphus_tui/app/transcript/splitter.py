"""Cuts growing Markdown into blocks without parsing it, so that only the last one is ever laid out again."""

import re
from dataclasses import dataclass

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
        trial = self._scan.copy()
        if partial.strip("`-= " if live else ""):  # half a fence or a list mark would flicker
            trial.take(partial)
        trial.close()
        return trial.blocks


@dataclass(slots=True)
class _ProseLine:
    """Says what part a line outside a code block plays in the text."""

    indent: int
    item: re.Match[str] | None  # the mark of the list item that it begins
    fence: re.Match[str] | None  # the mark of the code block that it opens
    after_code: bool
    outermost: bool  # it begins a paragraph, heading, item or code block that no list item holds
    continues_list: bool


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

    def copy(self) -> "_Scan":
        """Return a scan that can read on without changing this one."""
        twin = _Scan(self.bad_citations)
        vars(twin).update(vars(self), blocks=list(self.blocks), lines=list(self.lines))
        return twin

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
        prose = self._classify(body, indent)
        if prose.outermost:
            self._count_item(prose)
        is_full = len(self.lines) >= _MOST_LINES or self.size > PIECE_CHARS // 2
        if is_full and self._is_table() and not (self.after_blank or prose.outermost):
            header = self.lines[:2]
            self.close()
            self.lines = header  # so that the rest is a table too
        elif is_full or self._needs_new_block(prose):
            self._begin_block(prose)
        elif self.after_blank:
            self.lines.append("")
        if prose.fence:
            self.fence, self.language = prose.fence.groups()
        else:
            self.lines.append(line[self.indent :])
            self.size += len(line)

    def _classify(self, body: str, indent: int) -> _ProseLine:
        item = _ITEM.match(body)
        fence = _FENCE.match(body) if indent < 4 or self.in_list else None
        after_code = not self.lines and bool(self.blocks)
        outermost = indent < 2 and bool(item or fence or self.after_blank or after_code or body[0] == "#")
        continues_list = self.in_list and (not outermost or self._fits_list(item))
        return _ProseLine(indent, item, fence, after_code, outermost, continues_list)

    def _fits_list(self, item: re.Match[str] | None) -> bool:
        """A numbered list goes on only with a numbered item, and a bulleted one only with a bullet."""
        return item is not None and bool(item[1]) == (self.number is not None)

    def _count_item(self, prose: _ProseLine) -> None:
        """Follow the outermost list, which counts on from its first number whatever the later items say."""
        self.in_list = prose.item is not None
        if not (prose.item and prose.item[1]):
            self.number = None
        elif prose.continues_list and self.number is not None:
            self.number += 1
        else:
            self.number = int(prose.item[1])

    def _needs_new_block(self, prose: _ProseLine) -> bool:
        if prose.fence or not self.lines or prose.indent < self.indent:
            return True
        return prose.outermost and (not prose.continues_list or len(self.lines) >= _LIST_LINES)

    def _begin_block(self, prose: _ProseLine) -> None:
        self.close()
        stands_apart = self.after_blank or prose.fence or prose.after_code or (prose.outermost and not prose.item)
        if self.blocks and stands_apart and not prose.continues_list:
            self.blocks.append(GAP)
        self.indent = prose.indent if self.in_list or prose.fence else 0
        self.first_number = self.number if prose.outermost else None

    def _is_table(self) -> bool:
        return len(self.lines) > 1 and bool(_TABLE_RULE.match(self.lines[1]))
