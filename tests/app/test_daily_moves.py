"""Sessions, settings and the clipboard, by key."""

import io
import os

from PIL import Image

from sisyphus_agents.config.places import Places
from sisyphus_agents.engine import archive


async def test_a_bare_resume_searches_renames_deletes_and_opens(harness, launch):
    harness.script("main", "Quinces are ripe in October.", "Pears are not.")
    await harness.turn("First topic")
    first = harness.last.session.id
    await harness.turn("Second topic")
    async with launch(resume="", opens=False, size=(80, 24)) as terminal:
        await terminal.see("Sessions", "First topic", "Second topic")
        await terminal.press("ctrl+d")
        await terminal.see("Delete this session?", "Second topic")
        await terminal.press("down", "enter")
        await terminal.see("Deleted session")
        await terminal.press(*"october", "ctrl+r")
        await terminal.see("Name the session")
        await terminal.submit("Fruit")
        await terminal.see("Fruit", "1 of 1")
        await terminal.press("enter")
        await terminal.until(lambda: terminal.view.session_id == first)
        await terminal.submit("/rename Orchard")
        await terminal.see("now called Orchard")
    assert [one.title for one in archive.sessions(Places.find(harness.repo.path))] == ["Orchard"]


async def test_effort_folder_memory_and_context(harness, launch):
    (harness.root / "my library").mkdir()
    async with launch(size=(80, 24)) as terminal:
        await terminal.submit("/effort HIGH")
        await terminal.submit("/add-dir ../my library")
        await terminal.until(lambda: terminal.view.configured.folders == (f"{harness.root}/my library",))
        assert terminal.view.configured.effort == "high"
        await terminal.submit("/memory Run make test")
        await terminal.see("Add it to which file?")
        await terminal.press("enter")
        await terminal.see("Added to AGENTS.md")
        assert harness.repo.read("AGENTS.md") == b"- Run make test\n"
        await terminal.submit("/context ")
        await terminal.see("Instruction files", "Tool definitions", "Free")


async def test_an_image_is_pasted_and_a_selection_is_copied(harness, launch, tmp_path, monkeypatch):
    """The program prints as macOS's does."""
    Image.new("RGB", (30, 20)).save(png := io.BytesIO(), "PNG")
    (tmp_path / "osascript").write_text(f"#!/bin/sh\ncat {tmp_path}/held")
    (tmp_path / "pbcopy").write_text("#!/bin/sh\ncat > /dev/null")
    for name in ("osascript", "pbcopy"):
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    for name in ("SSH_CONNECTION", "SSH_TTY", "DISPLAY", "WAYLAND_DISPLAY", "WSL_DISTRO_NAME"):
        monkeypatch.delenv(name, raising=False)
    harness.config = '[models."local/main"]\nimages = true'
    async with launch(size=(80, 24)) as terminal:
        await terminal.press("ctrl+v")
        await terminal.see("holds no image")
        (tmp_path / "held").write_text(f"«data PNGf{png.getvalue().hex().upper()}»\n", "utf-8")
        await terminal.press(*"See", "ctrl+v", *"here", "ctrl+shift+left")
        await terminal.see("> See [image 30x20] here")
        await terminal.press("ctrl+c")
        assert terminal.app.clipboard == "here"
        await terminal.press("enter")
        await terminal.see("See [image] here", "Done.")
    assert "data:image/png;base64," in harness.asked()[0].news
