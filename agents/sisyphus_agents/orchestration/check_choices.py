"""Shows which checks a project has, and keeps the user's changes to them."""

import asyncio
import itertools
from collections.abc import Container, Mapping

from msgspec.structs import replace

from sisyphus_agents.checks.choices import Acceptance, CheckChoice, read_choices, save_choice
from sisyphus_agents.checks.spec import covered_by, known_checks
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
    """A reason marks one that the agent offered, which holds while this turn stands. Raises Refusal or UsageError."""
    command = command and encodable(command.strip())
    if command and (len(command) > _LONGEST or "\0" in command):
        raise Refusal(f"A check's command is plain text of at most {_LONGEST:,} characters.")
    if not (name or command):
        raise Refusal("Give the command that checks this project.")
    covered_by(name, paths, ())
    choices = read_choices(runtime.config.places)
    given = CheckChoice(command or "", is_added=not name or bool(reason), paths=paths, reason=reason)
    if reason:
        accepted = Acceptance(runtime.journal.path.stem, runtime.state.running_turn, runtime.journal.seq)
        given = replace(given, accepted=accepted)
    name = name or _name_for(given.command, choices, runtime.settings.checks)
    choice = None if command is None else _in_place_of(choices.get(name), given)
    save_choice(runtime.config.places, name, choice)
    _announce(runtime, name, command)


def _name_for(command: str, choices: Mapping[str, CheckChoice], configured: Container[str]) -> str:
    for name, choice in choices.items():
        if choice.command == command:
            return name
    names = (f"check {number}" if number > 1 else "check" for number in itertools.count(1))
    return next(name for name in names if name not in choices and name not in configured)


def _in_place_of(earlier: CheckChoice | None, given: CheckChoice) -> CheckChoice | None:
    """Return None where an added check is dropped, since nothing is left to remember."""
    if earlier:
        given = replace(
            given,
            is_added=given.is_added or earlier.is_added,
            paths=given.paths or earlier.paths,
            reason=given.reason or earlier.reason,
        )
    return None if given.is_added and not given.command else given


def _announce(runtime: Runtime, name: str, command: str | None) -> None:
    if command is None:
        news = "is as it was found"
    elif command:
        news = f"is now `{headline(command, 200)}`"
    else:
        news = "is dropped"
    runtime.emit(ev.Notice(f"For this project, {name} {news}."))
    if runtime.state.turn:
        runtime.tell(MAIN, "context", f"By the user's choice, the check “{name}” {news}.")
    runtime.spawn(show_known(runtime))
