"""What a pager reads: numbered entries, each cut into blocks when it is first needed."""

from collections.abc import Sequence

from sisyphus_tui.app.transcript.blocks import GAP, Block
from sisyphus_tui.app.transcript.entries import blocks_of, searchable
from sisyphus_tui.app.transcript.splitter import Splitter
from sisyphus_tui.state import Transcript
from sisyphus_tui.state.entries import CallEntry, Entry, Note, Said, Streamed

_KEPT_ENTRIES = 500


class DocumentSource:
    """One entry that never changes."""

    def __init__(self, blocks: Sequence[Block] = ()) -> None:
        self._blocks = blocks

    def __len__(self) -> int:
        return 1

    def blocks(self, index: int) -> Sequence[Block]:
        return self._blocks

    def text(self, index: int) -> str | None:
        return None

    def toggle(self, index: int) -> None:
        """Nothing in it folds."""

    def is_folded(self, index: int) -> bool:
        return False


class TranscriptSource:
    def __init__(self, transcript: Transcript) -> None:
        self.transcript = transcript
        self.expanded = False
        self._toggled: set[int] = set()
        self._blocks: dict[int, tuple[tuple[int, bool], list[Block]]] = {}
        self._splitters: dict[int, Splitter] = {}  # of the replies that still stream

    def __len__(self) -> int:
        return len(self.transcript.entries)

    def blocks(self, index: int) -> Sequence[Block]:
        entries = self.transcript.entries
        entry, folded = entries[index], self.is_folded(index)
        if (kept := self._blocks.get(index)) and kept[0] == (entry.revision, folded):
            return kept[1]
        if isinstance(entry, Streamed) and entry.kind == "text":
            blocks = self._reply(index, entry)
        else:
            blocks = blocks_of(entry, not folded)
        if blocks and index and not (_is_step(entry) and _is_step(entries[index - 1])):
            blocks = [GAP, *blocks]
        if len(self._blocks) > _KEPT_ENTRIES:
            self._blocks.clear()
        self._blocks[index] = ((entry.revision, folded), blocks)
        return blocks

    def text(self, index: int) -> str | None:
        return searchable(self.transcript.entries[index])

    def toggle(self, index: int) -> None:
        self._toggled ^= {index}

    def toggle_all(self) -> None:
        self.expanded, self._toggled = not self.expanded, set()

    def is_folded(self, index: int) -> bool:
        entry = self.transcript.entries[index]
        if isinstance(entry, Streamed) and entry.kind == "text":
            return False
        return (self.expanded or (isinstance(entry, CallEntry) and entry.by_user)) == (index in self._toggled)

    def _reply(self, index: int, reply: Streamed) -> list[Block]:
        splitter = self._splitters.pop(index, None)
        if splitter is None or splitter.bad_citations != reply.bad_citations:
            splitter = Splitter(reply.bad_citations)
        if reply.live:
            self._splitters[index] = splitter
        return splitter.split(reply.text, reply.live)


def _is_step(entry: Entry) -> bool:
    """Steps of work stand together, with no empty line between them."""
    match entry:
        case CallEntry():
            return not entry.by_user
        case Streamed():
            return entry.kind == "reasoning"
        case Said():
            return entry.source in ("notice", "program")
        case Note():
            return entry.kind == "retry"
    return False


PagerSource = DocumentSource | TranscriptSource
