"""The chat's frame: the welcome at first, then the transcript."""

from functools import cached_property
from typing import TYPE_CHECKING

from textual.content import Content
from textual.widget import Widget

from sisyphus_agents.protocol.records import MAIN
from sisyphus_tui.app.app_context import AppContext
from sisyphus_tui.app.chrome.welcome import Welcome
from sisyphus_tui.app.drawing.spans import safe
from sisyphus_tui.app.textual_private import paint_now
from sisyphus_tui.state.entries import Note

if TYPE_CHECKING:
    from sisyphus_tui.app.transcript import TranscriptView


class Chat(Widget):
    def __init__(self, ctx: AppContext) -> None:
        self.welcome = Welcome(ctx)
        super().__init__(self.welcome)
        self.ctx = ctx
        self.border_title = Content.assemble("Chat", (f"  {safe(ctx.config.places.cwd.name)}", "not bold dim"))

    @cached_property
    def transcript(self) -> "TranscriptView":
        """Loaded on first use, which is after the first frame."""
        from sisyphus_tui.app.transcript import TranscriptView

        transcript = TranscriptView(self.ctx.view.transcripts[MAIN])
        transcript.display = transcript.can_focus = False  # a click in it leaves the keys to the prompt
        self.mount(transcript)
        return transcript

    @property
    def is_scrolled_up(self) -> bool:
        return not (self.welcome.display or self.transcript.following)

    def sync(self) -> None:
        view = self.ctx.view
        chat = view.transcripts[MAIN]
        if chat is not self.transcript.transcript:
            self.transcript.show(chat)
            self.transcript.display, self.welcome.display = False, True
        if self.transcript.display or view.turn or not all(isinstance(entry, Note) for entry in chat.entries):
            self.transcript.display, self.welcome.display = True, False
            self.transcript.sync()
            if self.transcript.size:
                paint_now(self.transcript)
        else:
            self.welcome.redraw()
