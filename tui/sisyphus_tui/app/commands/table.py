"""Every command of the app, and the palette that lists them with the engine's own."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import NamedTuple

from sisyphus_agents.protocol.commands import Command, ContinueLane, Interrupt, Prompt, RunChecks, SetCheck, StopJobs
from sisyphus_agents.protocol.errors import UsageError
from sisyphus_agents.protocol.records import Choice
from sisyphus_agents.protocol.slash import BUILT_IN
from sisyphus_tui.app.app_context import AppContext
from sisyphus_tui.app.commands import attempts, board, context, documents, history, review, sessions, settings
from sisyphus_tui.app.dialogs.form import Field, Form
from sisyphus_tui.app.dialogs.help import help_rows
from sisyphus_tui.app.dialogs.picker import Item, Picker, matching
from sisyphus_tui.app.dialogs.sheet import Sheet
from sisyphus_tui.app.keys import first_key


class Slash(NamedTuple):
    description: str
    run: Callable[[AppContext, str], Awaitable[object]]
    key: str = ""  # the id of a key that does the same


async def _help(ctx: AppContext, _: str) -> None:
    await ctx.choose(Sheet[None]("Help", partial(help_rows, ctx.app, ctx.grouped_keys(), _known(ctx)), "roomy"))


async def _show(panel: str, ctx: AppContext, _: str) -> None:
    await ctx.app.screen_stack[0].run_action(f"show({panel!r})")


async def _send(command: Command, ctx: AppContext, _: str) -> None:
    ctx.send(command)


async def _stop(ctx: AppContext, _: str) -> None:
    ctx.send(Interrupt(everything=True))
    ctx.send(StopJobs())


async def _check(ctx: AppContext, command: str) -> None:
    if command:
        ctx.send(SetCheck(command), lambda: ctx.send(RunChecks()), lambda: ctx.give_back(Prompt(f"/check {command}")))
    else:
        ctx.send(RunChecks())


COMMANDS = {
    "help": Slash("Keys and commands", _help, "app.help"),
    "new": Slash("Start a new session", sessions.new),
    "resume": Slash("Search, open, name or delete earlier sessions", sessions.resume),
    "rename": Slash("Name this session", sessions.rename),
    "board": Slash("Every session: which wait for you, and which are proved", board.show, "app.board"),
    "attempts": Slash("Have N agents try a request apart: /attempts N REQUEST; alone, take another", attempts.run),
    "model": Slash("Switch the model, or pin one to an agent", settings.model),
    "effort": Slash("Choose how hard the agent thinks", settings.effort),
    "connect": Slash("Set up a provider and its key", sessions.add_provider),
    "preset": Slash("Choose how the agent works", settings.preset),
    "permissions": Slash("Choose what may happen without asking", settings.permissions),
    "add-dir": Slash("Let agents work in one more folder", settings.add_folder),
    "trust": Slash("Use this folder's own settings, agents, hooks and servers", sessions.trust_folder),
    "lanes": Slash("Show the lanes", partial(_show, "lanes"), "show.lanes"),
    "continue": Slash("Continue every interrupted lane", partial(_send, ContinueLane())),
    "stop": Slash("Stop the agent, every lane and every background job", _stop),
    "evidence": Slash("Show the checks and their results", partial(_show, "evidence"), "show.evidence"),
    "check": Slash("Run the checks now; with a command, add it to them first", _check),
    "git": Slash("Show the branch and the changed files", partial(_show, "git"), "show.git"),
    "diff": Slash("Review the change, commit it, or ship it as a pull request", review.diff),
    "review": Slash("Have the checks and the reviewer judge any change, in the diff", review.review),
    "undo": Slash("Take back the file changes of this session's latest turn", partial(history.undo, False)),
    "redo": Slash("Bring back what was undone or rewound", partial(history.undo, True)),
    "rewind": Slash("Go back to before one of your messages", history.rewind),
    "fork": Slash("Go on in a copy of this session", history.fork),
    "cost": Slash("Tokens, cache hits and money by lane", documents.cost),
    "context": Slash("Show what fills the model's window", context.window),
    "memory": Slash("Edit the instruction files in force; with a line, add it to one", context.memory),
    "skills": Slash("List the skills", partial(documents.listing, "skills")),
    "mcp": Slash("List the MCP servers", partial(documents.listing, "mcp")),
    "theme": Slash("Choose the colours", settings.theme),
    "find": Slash("Search the chat", documents.find, "chat.find"),
    "copy": Slash("Copy the last answer", documents.copy),
    "export": Slash("Save the session as Markdown", documents.export),
    "exit": Slash("Quit", sessions.leave),
}
ALIASES = {"quit": "exit", "clear": "new", "sessions": "resume"}


async def offered(ctx: AppContext) -> list[Choice]:
    await ctx.connection.ready()
    return _known(ctx)


def dispatch(ctx: AppContext, name: str, argument: str) -> None:
    """What is refused goes back to the prompt as it was typed."""
    typed = Prompt(f"/{name} {argument}".rstrip())
    known = _known(ctx)
    engines = name not in _own(ctx) and any(choice.name == name for choice in known)
    plain = name.lower().removeprefix(BUILT_IN)
    if not engines and (slash := COMMANDS.get(ALIASES.get(plain, plain))):
        ctx.start(partial(_run, ctx, slash, argument.strip(), typed))
    elif engines or ctx.connection.session is None:
        ctx.send(typed)
    else:
        near = matching([Item(choice.name, choice.name, choice.description) for choice in known], name)
        ctx.tell(f"There is no command /{name}. {f'Did you mean /{near[0].value}?' if near else '/help lists them.'}")
        ctx.give_back(typed)


async def open_palette(ctx: AppContext) -> None:
    keys = {id: binding for group in ctx.grouped_keys().values() for id, binding in group.items()}
    notes = {name: first_key(ctx.app, keys[slash.key]) for name, slash in _own(ctx).items() if slash.key}
    items = [Item(one.name, f"/{one.name}", one.description, notes.get(one.name, "")) for one in _known(ctx)]
    await ctx.ask(Picker("Commands", items), lambda name: ctx.start(partial(_run_picked, ctx, name)))


async def _run_picked(ctx: AppContext, name: str) -> None:
    if name in _own(ctx):
        dispatch(ctx, name, "")
        return
    about = next((choice.description for choice in _known(ctx) if choice.name == name), "")
    if texts := await ctx.choose(Form(f"/{name}", Field(placeholder="What it is about, if anything"), intro=about)):
        dispatch(ctx, name, texts[0])


async def _run(ctx: AppContext, slash: Slash, argument: str, typed: Prompt) -> None:
    try:
        await slash.run(ctx, argument)
    except UsageError:
        if argument:
            ctx.give_back(typed)
        raise


def _own(ctx: AppContext) -> dict[str, Slash]:
    """The app's commands, by the names that the user's commands leave them."""
    return {ctx.connection.built_in(name): slash for name, slash in COMMANDS.items()}


def _known(ctx: AppContext) -> list[Choice]:
    own = _own(ctx)
    engines = [choice for choice in ctx.connection.slashes if choice.name not in own]
    return [Choice(name, slash.description) for name, slash in own.items()] + engines
