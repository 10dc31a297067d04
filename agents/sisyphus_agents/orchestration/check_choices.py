"""Shows which checks a project has, and keeps the user's changes to them."""

import asyncio
import itertools

from sisyphus_agents.evidence.choices import CheckChoice, read_choices, save_choice
from sisyphus_agents.evidence.wanted import covered_by, known_checks
from sisyphus_agents.loop.runtime import Runtime
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.errors import Refusal, UsageError
from sisyphus_agents.protocol.records import MAIN
from sisyphus_agents.protocol.text import encodable, headline

_LONGEST = 10_000


async def show_known(runtime: Runtime) -> None:
    try:
        known = await asyncio.to_thread(known_checks, runtime.config, runtime.workspace.root)
    except (UsageError, OSError) as error:
        return runtime.emit(ev.Notice(f"The checks could not be listed: {error}", "warning"))
    return runtime.emit(ev.ChecksKnown(tuple(known)))


def set_check(runtime: Runtime, name: str, command: str | None, paths: tuple[str, ...] = (), reason: str = "") -> None:
    """Raises Refusal or UsageError."""
    places = runtime.config.places
    choices, command = read_choices(places), command and encodable(command.strip())
    if command and (len(command) > _LONGEST or "\0" in command):
        raise Refusal(f"A check's command is plain text of at most {_LONGEST:,} characters.")
    if not (name or command):
        raise Refusal("Give the command that checks this project.")
    covered_by(name, paths, ())
    is_new = not name or bool(reason)
    if not name:
        free = (f"check {n}" if n > 1 else "check" for n in itertools.count(1))
        same = (name for name, one in choices.items() if one.command == command)
        name = next(same, "") or next(one for one in free if one not in choices and one not in runtime.settings.checks)
    earlier = choices.get(name, CheckChoice(""))
    choice = CheckChoice(command or "", is_new or earlier.is_added, paths or earlier.paths, reason or earlier.reason)
    save_choice(places, name, None if command is None or (choice.is_added and not command) else choice)
    news = f"is now `{headline(command, 200)}`" if command else "is dropped" if command == "" else "is as it was found"
    runtime.emit(ev.Notice(f"For this project, {name} {news}."))
    if runtime.state.turn:
        runtime.tell(MAIN, "context", f"By the user's choice, the check “{name}” {news}.")
    runtime.spawn(show_known(runtime))
