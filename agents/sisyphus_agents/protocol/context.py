"""What the top agent has before it: the shares of its window, and its instruction files."""

from sisyphus_agents.protocol.data import Data


class Share(Data, frozen=True):
    name: str
    tokens: int
    largest: tuple["Share", ...] = ()  # of its parts


class WindowUse(Data, frozen=True):
    model: str
    window: int
    compacts_at: int
    shares: tuple[Share, ...]
    is_counted: bool  # the total rests on the provider's count, and not only on sizes


class InstructionFile(Data, frozen=True):
    path: str
    name: str  # as short as it can be
    is_own: bool  # the user's, for every project
    text: str | None  # None: it is not there yet
