"""The `edit` tool."""

from sisyphus_agents.tools.base import Arguments, CallContext, Result, Tool
from sisyphus_agents.tools.editing import PendingEdit, replacing
from sisyphus_agents.tools.effects import Edits


class EditArguments(Arguments):
    path: str
    old: str
    new: str
    replace_all: bool = False


class Edit(Tool[EditArguments]):
    name = "edit"
    description = (
        "Replace `old` with `new` in a file you have read. `old` is exact text, whitespace included, without "
        "line numbers, and must occur once unless `replace_all`. Several edits may share one reply."
    )
    arguments = EditArguments
    quoting = "old"

    def effects(self, args: EditArguments, call: CallContext) -> list[Edits]:
        return _change(args).effects(call)

    async def run(self, args: EditArguments, call: CallContext) -> Result:
        return await _change(args).apply(call)


def _change(args: EditArguments) -> PendingEdit:
    return replacing(args.path, args.old, args.new, everywhere=args.replace_all, or_else=", or set `replace_all`")
