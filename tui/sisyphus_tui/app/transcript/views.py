"""The view of a transcript, and the view of one long text."""

from itertools import islice

from textual.geometry import Size

from sisyphus_tui.app.transcript.blocks import Block, CodeBlock, pieces, plain_blocks
from sisyphus_tui.app.transcript.diffs import diff_blocks
from sisyphus_tui.app.transcript.pager import Pager, Place
from sisyphus_tui.app.transcript.reader import Reader
from sisyphus_tui.app.transcript.sources import DocumentSource, TranscriptSource
from sisyphus_tui.app.transcript.splitter import Splitter
from sisyphus_tui.state import Transcript


class TranscriptView(Reader):
    """Follows the end until it is scrolled up, and again once it is scrolled back down."""

    FOCUS_ON_CLICK = False  # what is typed after unfolding or copying still reaches the prompt

    def __init__(self, transcript: Transcript, *, id: str | None = None, classes: str | None = None) -> None:
        self._conversation = TranscriptSource(transcript)
        super().__init__(Pager(self._conversation, follows=True), id, classes)
        self._revision = -1
        self._followed = True

    @property
    def transcript(self) -> Transcript:
        return self._conversation.transcript

    @property
    def following(self) -> bool:
        return self._pager.top is None

    def show(self, transcript: Transcript) -> None:
        self._conversation = TranscriptSource(transcript)
        self._replace(Pager(self._conversation, follows=True))

    def sync(self) -> None:
        if self.transcript.revision != self._revision:
            self._revision = self.transcript.revision
            self._draw()

    def toggle_expanded(self) -> None:
        self._conversation.toggle_all()
        self._draw()

    def _draw(self) -> None:
        super()._draw()
        if self._followed != self.following and self.is_attached:
            self._followed = self.following
            self.refresh_bindings()


class DocumentView(Reader):
    """With `height: auto` it is as tall as its text, up to the height of the screen."""

    def __init__(self, text: str = "", syntax: str = "", *, id: str | None = None, classes: str | None = None) -> None:
        super().__init__(Pager(DocumentSource(_blocks(text, syntax)), follows=False), id, classes)

    def show_text(self, text: str, syntax: str = "") -> None:
        """The syntax is "markdown", "diff", a language such as "bash", or empty."""
        self._replace(Pager(DocumentSource(_blocks(text, syntax)), follows=False))
        self.refresh(layout=True)

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        pager = Pager(self._pager.source, follows=False)
        pager.width = max(1, width - 1)
        return len(list(islice(pager.forward(Place()), viewport.height)))


class LogView(DocumentView):
    """A text that grows at its end."""

    def __init__(self) -> None:
        super().__init__()
        self._text = ""
        self._pager = Pager(DocumentSource(), follows=True)

    @property
    def following(self) -> bool:
        return self._pager.top is None and not (self.text_selection or self._search)

    def action_scroll_end(self) -> None:
        self.find("")
        super().action_scroll_end()

    def show_log(self, text: str) -> None:
        if text != self._text:
            self._text = text
            self._replace(Pager(DocumentSource(plain_blocks(text)), follows=True))


def _blocks(text: str, syntax: str) -> list[Block]:
    if not text:
        return []
    if syntax == "markdown":
        return Splitter().split(text)
    if syntax == "diff":
        return diff_blocks(text)
    return [CodeBlock(piece, syntax) for piece in pieces(text.rstrip("\n"))] if syntax else plain_blocks(text)
