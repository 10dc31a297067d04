"""A mask that puts off a slow judgement of some values until a text holds one of them."""

import threading
from collections.abc import Callable, Iterable

from sisyphus_agents.protocol.masking import Mask


class DeferringMask(Mask):
    def __init__(self) -> None:
        super().__init__()
        self._settling = threading.Lock()
        self._undecided = Mask()  # only tells whether a text holds one
        self._judgements: list[Callable[[], None]] = []

    def defer(self, named_values: Iterable[tuple[str, str]], judge: Callable[[], None]) -> None:
        """Have `judge` add these values before any text that holds one is masked."""
        with self._settling:
            for name, value in named_values:
                self._marker_for(name, value)  # now, so that a resumed session knows the markers of its earlier turns
                self._undecided.add(value, name)
            self._judgements.append(judge)

    def settle(self) -> None:
        """Make the judgements that were put off. Blocks."""
        with self._settling:
            for judge in self._judgements:
                judge()
            self._judgements = []

    def hide(self, text: str) -> str:
        if self._judgements and self._undecided.hide(text) != text:
            self.settle()
        return super().hide(text)

    def occurs_in(self, document: bytes) -> bool:
        is_undecided = bool(self._judgements) and self._undecided.occurs_in(document)
        return is_undecided or super().occurs_in(document)
