"""What the user has said and refused in a session, read from its log."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.branch import current_branch
from sisyphus_agents.protocol.text import clip, fenced

_LATEST = 12
_ATTEMPTS = "attempts"  # the group of their lanes


@dataclass
class UsersWords:
    said: list[str] = field(default_factory=list)  # messages, answers and comments, the oldest first
    turn_began: int = 0  # how many of them came before the latest turn
    refused: list[str] = field(default_factory=list)  # the title of each permission that was denied

    @property
    def of_this_turn(self) -> list[str]:
        return self.said[self.turn_began :]

    def add(self, text: str) -> None:
        if text.strip():
            self.said.append(text)

    def add_new(self, comments: Iterable[str]) -> None:
        """Add those of a plan's comments that are new. Each of its events carries them all."""
        for comment in comments:
            if comment and comment not in self.said:
                self.add(comment)

    def add_answer(self, asked: ev.Asked, answer: ev.Answered) -> None:
        self.add(answer.text)
        if answer.choice == "deny" and asked.kind == "permission":
            self.refused.append(asked.title)


def users_words(log: Sequence[ev.Event]) -> UsersWords:
    """Return what the user has said and refused on the log's current branch.

    Where the program worded a message for the user, as for an approved plan, only its label is theirs.
    """
    events = current_branch(log)
    withdrawn = {event.id for event in events if isinstance(event, ev.MessageWithdrawn)}
    asked = {event.id: event for event in events if isinstance(event, ev.Asked)}
    words = UsersWords()
    command = ""
    for event in events:
        match event:
            case ev.TurnStarted():
                words.turn_began = len(words.said)
                command = event.command
            case ev.LaneStarted() if event.group == _ATTEMPTS:  # their request is the title of their turn
                words.add(command)
                command = ""
            case ev.MessageQueued(source="user") if event.id not in withdrawn:
                words.add(event.label or event.text)
            case ev.PlanDecided():
                words.add(event.comment)
            case ev.PlanChanged():
                words.add_new(step.comment for step in event.plan.steps)
            case ev.Answered() if event.id in asked:
                words.add_answer(asked[event.id], event)
    return words


def fitted(said: Sequence[str], room: int) -> list[str]:
    """Return the latest messages, whole. Where they pass the room, in bytes, the longest are cut."""
    latest = said[-_LATEST:]
    longest = room
    while sum(min(len(text.encode()), longest) for text in latest) > room:
        longest = longest * 2 // 3
    return [clip(text, longest) for text in latest]


def quoted(said: Sequence[str]) -> str:
    return "\n\n".join(map(fenced, said))
