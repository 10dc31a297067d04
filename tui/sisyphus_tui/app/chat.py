"""The chat's frame: the welcome at first, then the transcript."""

from textual.content import Content
from textual.widget import Widget

from sisyphus_agents.protocol.records import MAIN
from sisyphus_tui.app.app_context import AppContext
from sisyphus_tui.app.chrome.welcome import Welcome
from sisyphus_tui.app.drawing.spans import safe
from sisyphus_tui.app.textual_private import paint_now
from sisyphus_tui.app.transcript import TranscriptView
from sisyphus_tui.state.entries import Note


class Chat(Widget):
    def __init__(self, ctx: AppContext) -> None:
        self.welcome, self.transcript = Welcome(ctx), TranscriptView(ctx.view.transcripts[MAIN])
        super().__init__(self.welcome, self.transcript)
        self.ctx = ctx
        self.transcript.display = self.transcript.can_focus = False  # a click in it leaves the keys to the prompt
        self.border_title = Content.assemble("Chat", (f"  {safe(ctx.config.places.cwd.name)}", "not bold dim"))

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
