"""The `write` tool."""

from sisyphus_agents.tools.base import Arguments, CallContext, Result, Tool
from sisyphus_agents.tools.editing import overwriting
from sisyphus_agents.tools.effects import Edits


class WriteArguments(Arguments):
    path: str
    content: str


class Write(Tool[WriteArguments]):
    name = "write"
    description = "Create a file (and its folders), or replace the whole of one you have read. For a part, use edit."
    arguments = WriteArguments

    def effects(self, args: WriteArguments, call: CallContext) -> list[Edits]:
        return overwriting(args.path, args.content).effects(call)

    async def run(self, args: WriteArguments, call: CallContext) -> Result:
        return await overwriting(args.path, args.content).apply(call)
