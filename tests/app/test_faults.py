"""When something breaks, the app goes on if it can, and what was typed is not lost."""

import pytest
from textual import events

from sisyphus_agents.engine.session import Session
from sisyphus_tui.app.dialogs.form import Field, Form
from sisyphus_tui.app.dialogs.picker import Item, Picker
from sisyphus_tui.app.dialogs.viewer import TextViewer, ViewerText
from sisyphus_tui.app.prompt import PromptBox


def full_disk(*_):
    raise OSError(28, "No space left on device")


async def test_message_that_the_engine_trips_over_goes_back_to_the_prompt(launch, monkeypatch):
    async with launch() as terminal:
        monkeypatch.setattr(Session, "submit", full_disk)
        await terminal.press(*"my words", "enter")
        await terminal.see("No space left")
        await terminal.until(lambda: terminal.draft == "my words")


async def test_failing_completions_and_previews_leave_the_app_running(launch, monkeypatch):
    async def broken(*_):
        full_disk()

    monkeypatch.setattr("sisyphus_agents.workspace.git_status.files", broken)
    async with launch() as terminal:
        await terminal.type("see @a")
        await terminal.see("No space left")
        await terminal.press("escape")
        await terminal.app.push_screen(Picker("Sessions", [Item("a", "Quince")], preview=broken))
        await terminal.see("There is no preview")
        assert terminal.draft == "see @a"


async def test_crash_keeps_the_draft_and_prints_no_variable(launch, monkeypatch, capsys):
    def crash(_):
        key = "-".join(["typed", "dummy"])
        raise RuntimeError(f"\x1b]2;OWNED\x07{len(key)} letters")

    monkeypatch.setattr(PromptBox, "action_yank", crash)
    with pytest.raises(RuntimeError):
        async with launch() as terminal:
            await terminal.type("half a thought")
            terminal.burst("ctrl+y")
            await terminal.until(lambda: terminal.app.return_code)
    report = capsys.readouterr().err
    assert "RuntimeError: 11 letters" in report and "typed-dummy" not in report and "\x1b]2" not in report
    async with launch() as terminal:
        await terminal.press("up")
        await terminal.until(lambda: terminal.draft == "half a thought")


async def test_dialogs_take_pasted_control_codes_and_copy_broken_text(launch):
    async with launch(size=(80, 24)) as terminal:
        for dialog in (Form("Why?", Field()), Picker("Model", [], free="Use it")):
            await terminal.app.push_screen(dialog)
            terminal.app.post_message(events.Paste("red\x1b[31m \x9bwine\rglass"))
            await terminal.see("red wine")
            assert "wineglass" not in terminal.text
            await terminal.press("escape")
        await terminal.app.push_screen(TextViewer("Diff", ViewerText("caf\udce9")))
        await terminal.press("c")
        await terminal.until(lambda: terminal.app.clipboard == "caf?")
