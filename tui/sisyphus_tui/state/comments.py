"""The user's comments on a change, and the one message that carries them."""

import json
import os
from collections.abc import Iterable

import msgspec

from sisyphus_agents.protocol.commands import KeepComment
from sisyphus_agents.protocol.text import encodable, fenced


class Comment(msgspec.Struct, eq=False):
    path: str
    line: int = 0  # 0 for the whole file
    is_removed: bool = False  # the line counts in the old file
    code: str = ""
    excerpt: str = ""  # of the diff around it
    finding: str = ""  # that it answers
    text: str = ""
    id: str = msgspec.field(default_factory=lambda: os.urandom(6).hex())

    @property
    def place(self) -> str:
        line = f", removed line {self.line}" if self.is_removed else f":{self.line}" if self.line else ""
        return encodable(self.path) + line if self.path else "The whole change"


def keeping(comment: Comment) -> KeepComment:
    """Use the standard encoder, which takes file names that are not UTF-8."""
    return KeepComment(comment.id, json.dumps(msgspec.to_builtins(comment)))


def forgetting(comment: Comment) -> KeepComment:
    return KeepComment(comment.id, "")


def kept_comment(kept: str) -> Comment | None:
    """Return None for one that has been sent or deleted."""
    try:
        return msgspec.convert(json.loads(kept), Comment)
    except (ValueError, msgspec.ValidationError):
        return None


def message_of(comments: Iterable[Comment]) -> str:
    parts = ["My comments on the change. Act on each, or say why not."]
    for one in sorted(comments, key=lambda one: (one.path, one.line)):
        finding = one.finding and f"About this finding: {one.finding}"
        parts.append(
            "\n".join(filter(None, [f"{one.place}: {one.text}", finding, one.excerpt and fenced(one.excerpt, "diff")]))
        )
    return "\n\n".join(parts)
