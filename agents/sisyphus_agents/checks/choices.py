"""The checks that the user has added, changed or dropped for a project. They are kept outside its repository."""

from collections.abc import Iterator
from contextlib import suppress

import msgspec
from msgspec.structs import replace

from sisyphus_agents.config.files import read_toml, write_toml
from sisyphus_agents.config.places import Places
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.data import Data
from sisyphus_agents.protocol.errors import UsageError
from sisyphus_agents.store.file_history import FileHistory
from sisyphus_agents.store.log import LogReader

_FILE = "chosen-checks.toml"


class Acceptance(Data, frozen=True):
    """Where in a session the user accepted a check that the agent offered."""

    session: str
    turn: int
    seq: int  # of the log's last event at the time
    was_taken_back: bool = False  # as last seen, which holds once the session is deleted


class CheckChoice(Data, frozen=True):
    command: str  # empty where it is dropped
    is_added: bool = False  # else it takes the place of the check that has its name
    paths: tuple[str, ...] = ()
    reason: str = ""
    accepted: Acceptance | None = None  # then it holds only while that turn stands
    replaced: "CheckChoice | None" = None  # what holds otherwise


def read_choices(places: Places) -> dict[str, CheckChoice]:
    """Return those in force. Raises UsageError."""
    stored = _stored(places)
    current = {name: _up_to_date(places, choice) for name, choice in stored.items()}
    if current != stored:
        with suppress(UsageError):  # the logs say the same the next time
            _store(places, current)
    return {name: standing for name, choice in current.items() if (standing := next(_standing(choice), None))}


def save_choice(places: Places, name: str, choice: CheckChoice | None) -> None:
    """None forgets it. Raises UsageError."""
    choices = _stored(places)
    if choice is None:
        choices.pop(name, None)
    else:
        choices[name] = replace(choice, replaced=choices.get(name)) if choice.accepted else choice
    _store(places, choices)


def _standing(choice: CheckChoice | None) -> Iterator[CheckChoice]:
    while choice:
        if not (choice.accepted and choice.accepted.was_taken_back):
            yield choice
        choice = choice.replaced


def _up_to_date(places: Places, choice: CheckChoice) -> CheckChoice:
    if not choice.accepted:
        return choice
    accepted = replace(choice.accepted, was_taken_back=_is_taken_back(places, choice.accepted))
    return replace(choice, accepted=accepted, replaced=choice.replaced and _up_to_date(places, choice.replaced))


def _is_taken_back(places: Places, accepted: Acceptance) -> bool:
    """Return whether the turn in which a check was accepted has been undone or rewound.

    The log is asked, so that it does not matter which process undid the turn, or redid it.
    """
    if not (log := next(places.data.glob(f"sessions/*/{accepted.session}.jsonl"), None)):
        return accepted.was_taken_back
    history = FileHistory()
    try:
        for event in LogReader(log, only=ev.FILE_RECORDS).read():
            if isinstance(event, ev.FileRecord):
                history.apply(event)
    except UsageError:
        return accepted.was_taken_back
    turn = history.turns.get(accepted.turn)
    undos = [undo for undo in history.undos.values() if undo.seq > accepted.seq]
    if any(0 < undo.conversation_at < accepted.seq for undo in undos):
        return True
    if turn and turn.edits:
        return turn.undone
    # An undo passes over a turn that changed no file, on its way to an earlier one.
    return any(number <= accepted.turn for undo in undos for number in undo.turns)


def _stored(places: Places) -> dict[str, CheckChoice]:
    path = places.project_data / _FILE
    try:
        return msgspec.convert(read_toml(path), dict[str, CheckChoice])
    except msgspec.ValidationError as error:
        raise UsageError(f"{path} is damaged: {error}. Mend or delete it.") from None


def _store(places: Places, choices: dict[str, CheckChoice]) -> None:
    write_toml(places.project_data / _FILE, msgspec.to_builtins(choices))
