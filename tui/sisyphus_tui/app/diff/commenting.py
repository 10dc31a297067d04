"""Writes a comment at the cursor, and sends all of them."""

from collections.abc import Awaitable, Callable
from typing import NamedTuple

from sisyphus_agents.protocol.commands import KeepComment, Prompt
from sisyphus_agents.protocol.proof import Finding
from sisyphus_agents.protocol.text import headline
from sisyphus_tui.app.app_context import AppContext
from sisyphus_tui.app.dialogs.form import Field, Form
from sisyphus_tui.app.diff.document import Document
from sisyphus_tui.app.diff.rows import DiffRow
from sisyphus_tui.state.comments import Comment, forgetting, keeping, message_of

_AROUND = 2  # lines that are quoted on each side
_QUOTED = 200  # characters of each


class Recipient(NamedTuple):
    """The session whose change is commented on."""

    keep: Callable[[KeepComment], object]
    tell: Callable[[Prompt], Awaitable[object]]  # raises Refusal or UsageError


def open_session(ctx: AppContext) -> Recipient:
    async def tell(prompt: Prompt) -> None:
        await ctx.perform(prompt)
        ctx.connection.has_spoken = True

    return Recipient(ctx.send, tell)


async def write(
    ctx: AppContext, recipient: Recipient, document: Document, comments: list[Comment], changed: Callable[[], object]
) -> None:
    """An emptied comment is deleted."""
    item = document.row.item
    comment = item if isinstance(item, Comment) else _at_cursor(document)

    def keep(texts: list[str]) -> None:
        comment.text = texts[0]
        if comment in comments:
            comments.remove(comment)
        if comment.text:
            comments.append(comment)
        recipient.keep(keeping(comment) if comment.text else forgetting(comment))
        changed()

    field = Field(value=comment.text, placeholder="What should change, or what you want to know")
    form = Form(f"Comment on {comment.place}", field, intro=comment.finding or headline(comment.code, 150))
    form.add_class("clear", "low")
    await ctx.ask(form, keep)


def delete(recipient: Recipient, comments: list[Comment], comment: Comment) -> None:
    comments.remove(comment)
    recipient.keep(forgetting(comment))


async def send(recipient: Recipient, document: Document, comments: list[Comment]) -> None:
    """If the message is refused, the comments stay. Raises Refusal or UsageError."""
    for file in {at for one in comments if (at := document.index(one.path)) is not None}:
        await document.load(file)  # its lines may have moved
        for row in document.page(file).rows:
            if isinstance(row.item, Comment) and row.hunk >= 0:
                row.item.line = row.number
    await recipient.tell(Prompt(message_of(comments)))
    for comment in list(comments):
        delete(recipient, comments, comment)


def _at_cursor(document: Document) -> Comment:
    """Return a new comment, with no text yet, on the line, the finding or the file that the cursor is on."""
    row = document.row
    path = document.file.path
    finding = row.item if isinstance(row.item, Finding) else None
    if row.sign:  # a line of code, or a finding under one
        excerpt = _excerpt(document.page(document.cursor.file).rows, document.cursor.row)
        return Comment(path, row.number, row.sign == "-", row.text, excerpt, finding.text if finding else "")
    if finding:
        return Comment(path or finding.path, finding.line, finding=finding.text)
    return Comment(path, 0)


def _excerpt(rows: list[DiffRow], cursor: int) -> str:
    """Quote the line of code at or above the cursor, marked, with its neighbours in the hunk."""
    at = max(index for index in range(cursor + 1) if rows[index].kind == "line")
    quoted = []
    for row in rows[max(0, at - _AROUND) : at + _AROUND + 1]:
        if row.kind == "line" and row.hunk == rows[cursor].hunk:
            mark = "    <- here" if row is rows[at] else ""
            quoted.append(f"{row.sign}{row.text[:_QUOTED].rstrip()}{mark}")
    return "\n".join(quoted)
