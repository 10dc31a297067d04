"""The user's comments on a change, and the one message that carries them."""

from collections.abc import Iterable

from msgspec import Struct

from sisyphus_agents.protocol.text import encodable, fenced


class Comment(Struct, eq=False):
    path: str
    line: int = 0  # 0 for the whole file
    is_removed: bool = False  # the line counts in the old file
    code: str = ""
    excerpt: str = ""  # of the diff around it
    finding: str = ""  # that it answers
    text: str = ""

    @property
    def place(self) -> str:
        line = f", removed line {self.line}" if self.is_removed else f":{self.line}" if self.line else ""
        return encodable(self.path) + line if self.path else "The whole change"


def message_of(comments: Iterable[Comment]) -> str:
    parts = ["My comments on the change. Act on each, or say why not."]
    for one in sorted(comments, key=lambda one: (one.path, one.line)):
        finding = one.finding and f"About this finding: {one.finding}"
        parts.append(
            "\n".join(filter(None, [f"{one.place}: {one.text}", finding, one.excerpt and fenced(one.excerpt, "diff")]))
        )
    return "\n\n".join(parts)
