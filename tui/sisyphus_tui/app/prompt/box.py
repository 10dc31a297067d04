"""The prompt: turns keys and pastes into edits, strictly in the order in which they arrived."""

import asyncio
from dataclasses import dataclass
from pathlib import Path

from textual import events
from textual.binding import BindingsMap
from textual.message import Message
from textual.worker import Worker

from sisyphus_agents.protocol.errors import UsageError
from sisyphus_agents.protocol.limits import PROMPT_BYTES
from sisyphus_tui.app.drawing.spans import safe
from sisyphus_tui.app.prompt import keys
from sisyphus_tui.app.prompt.editor import edit
from sisyphus_tui.app.prompt.history import History
from sisyphus_tui.app.prompt.pastes import BURST_SECONDS, Burst, image_path, is_text, mention, with_newlines
from sisyphus_tui.app.prompt.popup import Completions
from sisyphus_tui.app.prompt.view import DraftView
from sisyphus_tui.app.textual_private import keymap_of

_FOLD_LINES, _FOLD_CHARS = 10, 1_000


class PromptBox(DraftView):
    BINDINGS = keys.BINDINGS

    @dataclass
    class Submitted(Message):
        """The draft has been cleared."""

        text: str

    class TakeBack(Message):
        """The user wants their last queued message back in the draft."""

    def __init__(
        self, history_file: Path, completions: Completions, *, placeholder: str = "", id: str | None = None
    ) -> None:
        super().__init__(completions, placeholder, id)
        self.has_queued = False
        self._history = History(history_file)
        self._images = history_file.with_name("pasted")
        self._recalled: list[str] = []  # while Up and Down browse: the draft, then the history
        self._recalled_at = 0
        self._burst = Burst()
        self._matching: Worker[None] | None = None

    @property
    def text(self) -> str:
        return self._draft.text

    @text.setter
    def text(self, text: str) -> None:
        self._recalled = []
        self._put(text)

    def clear(self) -> None:
        self.text = ""

    def drop_selection(self) -> None:
        self._draft.cursor = self._draft.cursor
        self._repaint()

    def check_consume_key(self, key: str, character: str | None) -> bool:
        if key == "escape" and self._draft.selection:
            return True
        return self._popup.is_open if key in ("tab", "escape") else character is not None and character.isprintable()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "complete":
            return self._popup.is_open or self._popup.is_behind
        return action != "dismiss" or self._popup.is_open or bool(self._draft.selection)

    async def on_key(self, event: events.Key) -> None:
        """Runs its own bindings: left to Textual, they would run after text that arrived behind them."""
        if not self._burst.note(event) or await self._press(event):
            event.stop()
            event.prevent_default()
            self._changed()

    async def on_paste(self, event: events.Paste) -> None:
        event.stop()
        await self._release(self._burst.held)
        text = with_newlines(event.text)
        if not text:  # what some terminals paste for an image
            await self.action_paste_image()
        elif path := image_path(text):
            self._insert_image(path)
        elif self._fits(self.text + text, "Nothing was pasted"):
            self._draft.insert(text, folded=text.count("\n") > _FOLD_LINES or len(text) > _FOLD_CHARS)
        self._popup.close()
        self._changed()

    def on_unmount(self) -> None:
        """However the app ends, an unsent draft can be recalled at the next launch."""
        if self.text.strip():
            self._history.add(self.text)

    async def action_send(self) -> None:
        if self._popup.history is not None or (self._popup.offers_more and not self._burst.is_quick):
            self._popup.accept()
        elif (text := self.text).strip() and self._fits(text, "Nothing was sent"):
            self.clear()
            self.post_message(self.Submitted(text))
            await asyncio.to_thread(self._history.add, text)

    def action_newline(self) -> None:
        self._draft.insert("\n")

    async def action_complete(self) -> None:
        if self._popup.is_behind:
            await self._popup.catch_up()
        self._popup.accept()

    def action_dismiss(self) -> None:
        self._popup.close()
        self.drop_selection()

    def action_move(self, unit: str, direction: int) -> None:
        self._draft.move(unit, direction)

    def action_select(self, unit: str, direction: int) -> None:
        self._draft.select(self._draft.reach(unit, direction))

    def action_select_rows(self, rows: int) -> None:
        layout = self._laid_out(self.size.width)
        if 0 <= (row := layout.cursor_row + rows) < len(layout.rows):
            self._draft.select(layout.index_at(row, layout.cursor_column))
        else:
            self._draft.select(0 if rows < 0 else len(self._draft.shown))

    def action_select_all(self) -> None:
        self._draft.select(len(self._draft.shown), start=0)

    def action_cut(self) -> None:
        if self.copy_selection():
            self._draft.delete("line", 1)

    async def action_paste_image(self) -> None:
        from sisyphus_tui.app.clipboard import save_image

        try:
            path, label = await asyncio.to_thread(save_image, self._images)
        except UsageError as error:
            self.notify(safe(str(error)), severity="warning", markup=False)
        else:
            self._insert_image(path, label)

    def action_delete(self, unit: str, direction: int) -> None:
        self._draft.delete(unit, direction)

    def action_yank(self) -> None:
        self._draft.yank()

    def action_undo(self) -> None:
        self._draft.undo()

    async def action_vertical(self, rows: int) -> None:
        layout = self._laid_out(self.size.width)
        if self._popup.is_open:
            self._popup.move(rows)
        elif 0 <= layout.cursor_row + rows < len(layout.rows):
            self._draft.cursor = layout.index_at(layout.cursor_row + rows, layout.cursor_column)
        elif self._draft.selection:
            self._draft.move("character", rows)
        elif rows < 0 and self.has_queued and not self._draft.shown:
            self.post_message(self.TakeBack())
        else:
            if not self._recalled:
                self._recalled, self._recalled_at = ["", *await asyncio.to_thread(self._history.read)], 0
            if 0 <= self._recalled_at - rows < len(self._recalled):
                self._recalled[self._recalled_at] = self.text
                self._recalled_at -= rows
                self._put(self._recalled[self._recalled_at])

    async def action_search(self) -> None:
        if self._popup.history is None:
            self._popup.search(await asyncio.to_thread(self._history.read))
        else:
            self._popup.move(1)

    async def action_editor(self) -> None:
        try:
            self.text = await edit(self.app, self.text)
        except UsageError as error:
            self.notify(safe(str(error)), severity="error", markup=False)

    async def _press(self, event: events.Key) -> bool:
        """Handle a key, and return whether it was used.

        Some terminals paste by typing quickly. So Enter is held for a moment, to see whether more text follows it.
        """
        burst = self._burst
        await self._settle_held_enter(event)
        if event.key == "enter":
            if burst.has_lines:
                self._draft.insert("\n")
            else:
                burst.held = event
                self.run_worker(self._wait_behind(event))
        elif event.key == "tab" and self._is_tab_pasted():
            self._draft.insert("\t")
        elif is_text(event) and event.character and event.key not in ("tab", "ctrl+j"):
            self._draft.insert(event.character)
        else:
            if event.key != "ctrl+j":  # which is LF, and may end a pasted line
                burst.has_lines = False
            return await self._run_binding(event.key)
        return True

    async def _settle_held_enter(self, following: events.Key) -> None:
        """Make a held Enter a line break if text follows it at once. Otherwise run its binding."""
        burst = self._burst
        if burst.held and is_text(following) and following.time - burst.held.time < 2 * BURST_SECONDS:
            burst.held = None
            burst.has_lines = True
            self._draft.insert("\n")
        else:
            await self._release(burst.held)

    def _is_tab_pasted(self) -> bool:
        if self._burst.has_lines:
            return True
        return self._burst.is_quick and bool(self._draft.shown) and not self._popup.word

    async def _wait_behind(self, enter: events.Key) -> None:
        # Two waits, and then the keys' own route, so that keys held up by a busy loop come first.
        await asyncio.sleep(BURST_SECONDS if self._burst.is_quick else BURST_SECONDS / 5)
        await asyncio.sleep(0.001)
        self.app.call_later(self.call_later, self._release, enter)

    async def _release(self, enter: events.Key | None) -> None:
        if enter and enter is self._burst.held:
            self._burst.held = None
            await self._run_binding(enter.key)
            self._changed()

    async def _run_binding(self, key: str) -> bool:
        bindings = BindingsMap(keys.BINDINGS)
        bindings.apply_keymap(keymap_of(self.app))
        for binding in bindings.key_to_bindings.get(key, ()):
            if await self.app.run_action(binding.action, self):
                return True
        return False

    def _insert_image(self, path: str, label: str = "") -> None:
        draft = self._draft
        draft.insert(" " if draft.shown[: draft.selection.start][-1:].strip() else "")
        draft.insert(mention(path), folded=bool(label), label=label)
        draft.insert(" ")

    def _put(self, text: str) -> None:
        self._draft.set(text)
        self._popup.close()
        self._repaint()

    def _changed(self) -> None:
        self._popup.follow()
        if self._popup.is_behind and (self._matching is None or self._matching.is_finished):
            self._matching = self.run_worker(self._match())
        self._repaint()

    async def _match(self) -> None:
        await self._popup.catch_up()
        self._repaint()

    def _fits(self, text: str, outcome: str) -> bool:
        if (size := len(text.encode(errors="replace"))) > PROMPT_BYTES:
            problem = f"{outcome}: that makes {size:,} bytes, and a prompt holds {PROMPT_BYTES:,}."
            self.notify(f"{problem} Save it to a file and name that with @.", severity="error", markup=False)
        return size <= PROMPT_BYTES
