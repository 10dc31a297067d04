"""Chooses which of the user's words outlast a compaction whole: requests, answers and loaded skills."""

from sisyphus_agents.protocol.data import Data
from sisyphus_agents.protocol.messages import Message, Text, ToolResult
from sisyphus_agents.protocol.text import headline
from sisyphus_agents.store.thread import Thread

FACTS = "\n\n# Kept word for word by the program\n\n"  # in a summary, what follows this is not the summarizer's
EARLIER, TASK = "Earlier requests, from finished turns", "Your task, with the latest message last"
_LEAST_ROOM = 4000


class Passage(Data, frozen=True):
    heading: str  # under which a summary repeats it
    text: str

    @property
    def name(self) -> str:
        is_request = self.heading in (EARLIER, TASK)
        return f'the request "{headline(self.text, 40)}"' if is_request else self.heading[0].lower() + self.heading[1:]

    @property
    def size(self) -> int:
        return len(self.text.encode())

    def is_in(self, message: Message) -> bool:
        """As the message itself, or repeated by a summary."""
        texts = (part.text for part in message.parts if isinstance(part, Text | ToolResult))
        if message.role == "tool":
            return self.text in texts
        return message.role == "user" and any(
            text == self.text or self.text in text.partition(FACTS)[2] for text in texts
        )


def passages(thread: Thread) -> list[Passage]:
    """Those that the history still holds whole, in the order in which a summary repeats them."""
    found = [Passage(EARLIER, text) for text in dict.fromkeys(thread.earlier) if text not in thread.requests]
    found += [Passage(heading, text) for heading, text in thread.kept.items()]
    found += [Passage(TASK, text) for text in thread.requests]
    return [one for one in found if one.text and any(map(one.is_in, thread.history))]


def latest_size(thread: Thread) -> int:
    """Of the latest request, which is never cut."""
    latest = Passage(TASK, "".join(thread.requests[-1:]))
    return latest.size if any(map(latest.is_in, thread.history)) else 0


def fitting(held: list[Passage], latest: str, room: int) -> list[Passage]:
    """The latest request, and the newest of the rest that fit. Finished turns get only a third of the room."""
    chosen, used = set(), 0
    for one in reversed(held):
        if one.text == latest:
            chosen.add(one)
        elif used + one.size <= max(room // 3 if one.heading == EARLIER else room, _LEAST_ROOM):
            chosen.add(one)
            used += one.size
    return [one for one in held if one in chosen]
