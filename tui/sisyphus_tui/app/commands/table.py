"""Every command of the app, and the palette that lists them with the engine's own."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import NamedTuple

from sisyphus_agents.protocol.commands import Command, ContinueLane, Interrupt, Prompt, RunChecks
from sisyphus_agents.protocol.errors import UsageError
from sisyphus_agents.protocol.records import Choice
from sisyphus_tui.app.commands import documents, history, sessions, settings
from sisyphus_tui.app.desk import Desk
from sisyphus_tui.app.dialogs.form import Field, Form
from sisyphus_tui.app.dialogs.help import all_keys, help_rows
from sisyphus_tui.app.dialogs.picker import Item, Picker, matching
from sisyphus_tui.app.dialogs.sheet import Sheet
from sisyphus_tui.app.keys import first_key


class Slash(NamedTuple):
    description: str
    run: Callable[[Desk, str], Awaitable[object]]
    key: str = ""  # the id of a key that does the same


async def _help(desk: Desk, _: str) -> None:
    await desk.choose(Sheet[None]("Help", partial(help_rows, desk.app, _known(desk)), "roomy"))


async def _show(panel: str, desk: Desk, _: str) -> None:
    await desk.app.screen_stack[0].run_action(f"show({panel!r})")


async def _send(command: Command, desk: Desk, _: str) -> None:
    desk.send(command)


async def _exit(desk: Desk, _: str) -> None:
    desk.app.exit("quit")


COMMANDS = {
    "help": Slash("Keys and commands", _help, "app.help"),
    "new": Slash("Start a new session", sessions.new),
    "resume": Slash("Go on with an earlier session", sessions.resume),
    "model": Slash("Switch the model, or pin one to an agent", settings.model),
    "connect": Slash("Set up a provider and its key", sessions.add_provider),
    "preset": Slash("Choose how the agent works", settings.preset),
    "permissions": Slash("Choose what may happen without asking", settings.permissions),
    "trust": Slash("Use this folder's own settings, agents, hooks and servers", sessions.trust_folder),
    "lanes": Slash("Show the lanes", partial(_show, "lanes"), "show.lanes"),
    "continue": Slash("Continue every interrupted lane", partial(_send, ContinueLane())),
    "stop": Slash("Stop the agent and every lane", partial(_send, Interrupt(everything=True))),
    "evidence": Slash("Show the checks and their results", partial(_show, "evidence"), "show.evidence"),
    "check": Slash("Run the checks now", partial(_send, RunChecks())),
    "git": Slash("Show the branch and the changed files", partial(_show, "git"), "show.git"),
    "diff": Slash("Show what has changed, or one file's diff", documents.diff),
    "undo": Slash("Take back the file changes of this session's latest turn", partial(history.undo, False)),
    "redo": Slash("Bring back what was undone or rewound", partial(history.undo, True)),
    "rewind": Slash("Go back to before one of your messages", history.rewind),
    "fork": Slash("Go on in a copy of this session", history.fork),
    "cost": Slash("Tokens, cache hits and money by lane", documents.cost),
    "skills": Slash("List the skills", partial(documents.listing, "skills")),
    "mcp": Slash("List the MCP servers", partial(documents.listing, "mcp")),
    "theme": Slash("Choose the colours", settings.theme),
    "find": Slash("Search the chat", documents.find, "chat.find"),
    "copy": Slash("Copy the last answer", documents.copy),
    "export": Slash("Save the session as Markdown", documents.export),
    "exit": Slash("Quit", _exit),
}
ALIASES = {"quit": "exit", "clear": "new"}


async def offered(desk: Desk) -> list[Choice]:
    await desk.connection.ready()
    return _known(desk)


def dispatch(desk: Desk, name: str, argument: str) -> None:
    """What is refused goes back to the prompt as it was typed."""
    typed = Prompt(f"/{name} {argument}".rstrip())
    known = _known(desk)
    engines = name not in COMMANDS and any(choice.name == name for choice in known)
    if not engines and (slash := COMMANDS.get(ALIASES.get(name.lower(), name.lower()))):
        desk.start(partial(_run, desk, slash, argument.strip(), typed))
    elif engines or desk.connection.session is None:
        desk.send(typed)
    else:
        near = matching([Item(choice.name, choice.name) for choice in known], name)
        desk.tell(f"There is no command /{name}. {f'Did you mean /{near[0].value}?' if near else '/help lists them.'}")
        desk.give_back(typed)


async def open_palette(desk: Desk) -> None:
    keys = all_keys(type(desk.app))
    notes = {name: first_key(desk.app, keys[slash.key]) for name, slash in COMMANDS.items() if slash.key}
    items = [Item(one.name, f"/{one.name}", one.description, notes.get(one.name, "")) for one in _known(desk)]
    await desk.ask(Picker("Commands", items), lambda name: desk.start(partial(_run_picked, desk, name)))


async def _run_picked(desk: Desk, name: str) -> None:
    if name in COMMANDS:
        dispatch(desk, name, "")
        return
    about = next((choice.description for choice in _known(desk) if choice.name == name), "")
    if texts := await desk.choose(Form(f"/{name}", Field(placeholder="What it is about, if anything"), intro=about)):
        dispatch(desk, name, texts[0])


async def _run(desk: Desk, slash: Slash, argument: str, typed: Prompt) -> None:
    try:
        await slash.run(desk, argument)
    except UsageError:
        if argument:
            desk.give_back(typed)
        raise


def _known(desk: Desk) -> list[Choice]:
    session = desk.connection.session
    own = [Choice(name, slash.description) for name, slash in COMMANDS.items()]
    return own + [choice for choice in (session.commands() if session else []) if choice.name not in COMMANDS]
