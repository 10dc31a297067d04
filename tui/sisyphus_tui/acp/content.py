"""Text and diffs, as the content of a tool call."""

import re
from pathlib import Path

from acp import schema
from sisyphus_agents.protocol.text import fenced, printable

Content = (
    schema.ContentToolCallContent
    | schema.FileEditToolCallContent
    | schema.TerminalToolCallContent
    | schema.ToolCallContentSession
)
_HEAD = re.compile(r"--- (.*)\n\+\+\+ b/(.*)\n")
_HUNK = re.compile(r"^@@ .*\n", re.MULTILINE)
_LINE = re.compile(r"(.)(.*)(?:\n\\ No newline at end of file\n|(\n))")
_CUT = re.compile(r"^[^-+ @\\]", re.MULTILINE)


def markdown(text: str) -> Content:
    return schema.ContentToolCallContent(content=schema.TextContentBlock(text=printable(text)))


def changes(diff: str, cwd: Path | None) -> list[Content]:
    """A unified diff as old and new text, hunk by hunk. One that was cut, or has no folder, stays as it is."""
    if not cwd or not (head := _HEAD.match(diff)) or _CUT.search(diff):
        return [markdown(fenced(diff, "diff"))]
    found: list[Content] = []
    for hunk in _HUNK.split(diff)[1:] or [""]:
        lines = _LINE.findall(hunk)
        old = "".join(text + end for mark, text, end in lines if mark != "+")
        new = "".join(text + end for mark, text, end in lines if mark != "-")
        was = None if head[1] == "/dev/null" else old
        found.append(schema.FileEditToolCallContent(path=str(cwd / head[2]), old_text=was, new_text=new))
    return found
