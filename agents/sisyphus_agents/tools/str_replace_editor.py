"""The `str_replace_editor` tool: reading and editing under the names that many models were trained on."""

import asyncio
from collections.abc import Sequence
from typing import Literal, TypeVar

from pydantic import Field

from sisyphus_agents.protocol.errors import Refusal
from sisyphus_agents.tools.base import Arguments, CallContext, Result, Tool
from sisyphus_agents.tools.editing import PendingEdit, inserting, overwriting, replacing
from sisyphus_agents.tools.effects import Effect, Reads
from sisyphus_agents.tools.files import named
from sisyphus_agents.tools.read import view

T = TypeVar("T")


class EditorArguments(Arguments):
    command: Literal["view", "create", "str_replace", "insert"]
    path: str
    view_range: list[int] = Field(default_factory=list)
    file_text: str | None = None
    old_str: str | None = None
    new_str: str | None = None
    insert_line: int | None = Field(default=None, ge=0)
    insert_text: str | None = None


class StrReplaceEditor(Tool[EditorArguments]):
    name = "str_replace_editor"
    description = (
        "view: a folder, or a file's numbered lines (view_range [first, last], -1 for the end). "
        "create: write file_text. str_replace: replace the one exact old_str with new_str. "
        "insert: put insert_text after insert_line (0 for the top). View a file before you change it."
    )
    arguments = EditorArguments
    quoting = "old_str"

    def effects(self, args: EditorArguments, call: CallContext) -> Sequence[Effect]:
        return _change(args).effects(call) if args.command != "view" else [Reads(named(call, args.path))]

    async def run(self, args: EditorArguments, call: CallContext) -> Result:
        if args.command != "view":
            return await _change(args).apply(call)
        first = args.view_range[0] if args.view_range else 1
        last = args.view_range[1] if args.view_range[1:] else -1
        if len(args.view_range) > 2 or first < 1 or (last != -1 and last < first):
            raise Refusal("`view_range` is [first, last], counted from 1; `last` may be -1. Send the call again.")
        limit = 0 if last == -1 else last - first + 1
        return await asyncio.to_thread(view, call, args.path, first, limit, "view_range=[{}, -1]".format)

    def summary(self, args: EditorArguments) -> str:
        return f"{args.command} {args.path}"


def _change(args: EditorArguments) -> PendingEdit:
    def given(value: T | None, name: str) -> T:
        if value is None:
            raise Refusal(f"`{args.command}` needs `{name}`. Send the call again with it.")
        return value

    if args.command == "create":
        return overwriting(args.path, given(args.file_text, "file_text"))
    if args.command == "str_replace":
        return replacing(args.path, given(args.old_str, "old_str"), args.new_str or "")
    text = args.new_str if args.insert_text is None else args.insert_text
    return inserting(args.path, given(args.insert_line, "insert_line"), given(text, "insert_text"))
