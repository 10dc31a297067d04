"""Finds a file's front matter, and splits YAML front matter into its entries.

Files written for other tools hold lines that YAML refuses, such as `description: Use when: ...`. So the entries are
told apart here, and only a value that needs it is given to a YAML parser.
"""

import re
from dataclasses import dataclass, field

_FENCE = re.compile(r"(\+\+\+|---)[ \t]*(?:#[^\n]*)?\n")
_BLANKS_AND_HTML_COMMENTS = re.compile(r"(?:[\s\ufeff\u200b]++|<!--.*?-->)*+", re.DOTALL)
_ANY_COMMENTS = re.compile(r"(?:[\s\ufeff\u200b]++|<!--.*?-->|(?:#|//)[^\n]*+)*+", re.DOTALL)
_FIRST_SETTING = re.compile(r"""(?:\s|#[^\n]*+)*+["']?[a-z][\w-]*["']?[ \t]*[:=]""")
_KEY = re.compile(r"""(?P<indent>[\s\ufeff\u200b]*)["']?(?P<key>\w[\w-]*)["']?[ \t]*:(?P<value>.*)""")
_BLOCK_STARTS = ("|", ">")
# Within a description, a word before a colon is prose unless it is one of these.
_COMMON_KEYS = {"name", "tools", "allowedtools", "disallowedtools", "permissionmode", "model", "color", "effort"}
_COMMON_KEYS |= {"hooks", "paths", "argumenthint", "disablemodelinvocation", "needstools"}


@dataclass
class Entry:
    key: str  # as it is written
    line: int  # in the file, counted from 1
    indent: int
    lines: list[str] = field(default_factory=list)  # of its value; the first is what follows the colon

    def ends_before(self, key: str, indent: int) -> bool:
        """Say whether a line with this key begins another entry, as it does in spite of a stray space."""
        if indent <= self.indent:
            return True
        first = self.lines[0].strip()
        if first and not first.startswith(_BLOCK_STARTS):
            return plain_key(self.key) != "description" or plain_key(key) in _COMMON_KEYS
        below = next((line for line in self.lines[1:] if line.strip()), None)
        if below is None:
            return False
        is_list = below.lstrip().startswith("- ")
        return is_list or indent < len(below) - len(below.lstrip())


def find_opening(text: str) -> re.Match[str] | None:
    """Find the opening fence, below any blank lines and comments."""
    if opening := _FENCE.match(text, _end_of(_BLANKS_AND_HTML_COMMENTS, text)):
        return opening
    # A line that starts with # may also be a heading above a rule, and then no setting follows.
    opening = _FENCE.match(text, _end_of(_ANY_COMMENTS, text))
    return opening if opening and _FIRST_SETTING.match(text, opening.end()) else None


def entries_of(head: str) -> list[Entry]:
    entries: list[Entry] = []
    for number, line in enumerate(head.split("\n"), 1):
        found = _KEY.fullmatch(line)
        if found and (not entries or entries[-1].ends_before(found["key"], len(found["indent"]))):
            entries.append(Entry(found["key"], number, len(found["indent"]), [found["value"]]))
        elif entries:
            entries[-1].lines.append(line)
    return entries


def plain_key(key: str) -> str:
    """Return one spelling for `disallowedTools`, `disallowed-tools` and `DISALLOWED_TOOLS`."""
    return re.sub(r"[-_ ]", "", key).lower()


def _end_of(pattern: re.Pattern[str], text: str) -> int:
    found = pattern.match(text)
    return found.end() if found else 0
