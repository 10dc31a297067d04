"""Commands about what the model has before it: `/context` and `/memory`."""

import asyncio
from functools import partial
from pathlib import Path

from sisyphus_agents.protocol import queries as q
from sisyphus_agents.protocol.commands import AddInstruction, Prompt, ReloadInstructions
from sisyphus_agents.protocol.context import InstructionFile
from sisyphus_agents.protocol.errors import UsageError
from sisyphus_agents.protocol.text import count, headline
from sisyphus_tui.app.app_context import AppContext
from sisyphus_tui.app.dialogs.form import Field, Form
from sisyphus_tui.app.dialogs.picker import Item, Picker
from sisyphus_tui.app.dialogs.sheet import Sheet
from sisyphus_tui.app.dialogs.window import window_rows
from sisyphus_tui.app.prompt.editor import edit_file

ADD = " add"  # no path starts with a space


async def window(ctx: AppContext, _: str) -> None:
    await ctx.choose(Sheet[None]("Context", partial(window_rows, await ctx.query(q.Window()))))


async def memory(ctx: AppContext, line: str) -> None:
    """Add a line to an instruction file. With no line, let the user choose a file to edit, or type a line."""
    files = {file.path: file for file in await ctx.query(q.InstructionFiles())}
    if not files:
        raise UsageError("No instruction file can be read. `sisyphus doctor` says why.")

    async def preview(path: str) -> str:
        if path == ADD:
            return "Write down a rule that every later session should follow too, such as how the tests are run."
        return files[path].text or "Nothing is written here yet."

    items = [Item(file.path, file.name, note=_about(file)) for file in files.values()]
    if line:
        await _add_line(ctx, items, line)
        return
    intro = "Every session reads these files. Enter opens one in your editor."
    chosen = await ctx.choose(Picker("Memory", [*items, Item(ADD, "Add a line…")], intro=intro, preview=preview))
    if chosen == ADD:
        texts = await ctx.choose(Form("Add a line", Field(placeholder="What should be remembered?")))
        if texts and texts[0]:
            await _add_line(ctx, items, texts[0])
    elif chosen:
        await _edit(ctx, Path(chosen))


async def _add_line(ctx: AppContext, files: list[Item], line: str) -> None:
    """Ask which file the line goes to. If it reaches none, put it back in the prompt."""
    give_back = partial(ctx.give_back, Prompt(f"/memory {line}"))
    if path := await ctx.choose(Picker("Add it to which file?", files, intro=f"- {headline(line, 300)}")):
        ctx.send(AddInstruction(path, line), otherwise=give_back)
    else:
        give_back()


def _about(file: InstructionFile) -> str:
    size = "new" if file.text is None else count(len(file.text.splitlines()), "line")
    return f"{'all projects' if file.is_own else 'this project'} · {size}"


async def _edit(ctx: AppContext, path: Path) -> None:
    before = await asyncio.to_thread(_content, path)
    try:
        await edit_file(ctx.app, path)
    finally:  # an editor may save and still fail
        if await asyncio.to_thread(_content, path) != before:
            ctx.send(ReloadInstructions(str(path)))


def _content(path: Path) -> bytes:
    return path.read_bytes() if path.is_file() else b""
