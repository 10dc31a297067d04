"""What depends on the terminal: keyboard layouts, job control and the clipboard."""

import contextlib
import os
import pty
import signal
import subprocess
import sys
from functools import partial

import psutil
import pytest

from sisyphus_tui.app.clipboard import copy_on_desktop
from sisyphus_tui.app.textual_private import KeyParser
from support.harness import wait_until
from support.terminals import has_shown


@pytest.mark.parametrize(
    ("report", "key", "character"),
    [
        ("1089;5", "ctrl+c", None),
        ("1057;69", "ctrl+c", None),  # with Caps Lock
        ("1080;3", "alt+b", None),
        ("968;5", "ctrl+c", None),
        ("1094::99;5", "ctrl+c", None),  # a phonetic layout: the terminal's word beats the table
        ("106::99;5", "ctrl+j", None),  # Dvorak keeps its own letters
        ("1089::99;;1089", "с", "с"),
        ("1089:1057:99;2;1057", "С", "С"),
        ("97:65;2;65", "A", "A"),
        ("13;2:1", "shift+enter", None),
        ("45:95;6", "ctrl+shift+minus", None),
    ],
)
def test_a_shortcut_is_the_same_in_any_layout_and_text_stays_text(report, key, character):
    assert [(event.key, event.character) for event in KeyParser().feed(f"\x1b[{report}u")] == [(key, character)]


def test_ctrl_z_gives_the_shell_back_from_under_a_wrapper_and_fg_resumes(harness):
    harness.options()
    harness.script("main", "FIRST-ANSWER", "SECOND-ANSWER")
    terminal, inner = pty.openpty()
    login = "import os; os.login_tty(0); os.execlp('bash', 'bash', '--norc', '-ib')"
    shell = subprocess.Popen([sys.executable, "-c", login], stdin=inner, cwd=harness.repo.path)
    shown = bytearray()
    shows = partial(has_shown, terminal, shown)

    def answer(keys, text):
        shown.clear()
        os.write(terminal, keys.encode())
        wait_until(lambda: shows(text))

    try:
        answer(f"sh -c '{sys.executable} -m sisyphus_tui Begin; true'\n", "FIRST-ANSWER")
        assert shows("\x1b[>29u")  # it asks for each key's place
        answer("\x1b[1103;5u", "Stopped")  # Ctrl+Z in a Russian layout
        assert shows("\x1b[?1049l")
        answer("bg\n", "Stopped")
        answer("fg\n", "FIRST-ANSWER")
        answer("More\r", "SECOND-ANSWER")
    finally:
        for process in [*psutil.Process(shell.pid).children(recursive=True), shell]:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.send_signal(signal.SIGKILL)
        shell.wait()
        os.close(terminal)
        os.close(inner)


@pytest.fixture
def pasteboard(tmp_path, monkeypatch):
    (tmp_path / "pbcopy").write_text(
        f'#!/bin/sh\n{{ echo "$LC_ALL"; cat; }} >{tmp_path}/t; mv {tmp_path}/t {tmp_path}/held\n'
    )
    (tmp_path / "pbcopy").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.setenv("TERM_PROGRAM", "Apple_Terminal")
    return tmp_path / "held"


async def test_copy_reaches_the_pasteboard(harness, launch, pasteboard):
    harness.script("main", "très bien")
    async with launch("Hello.") as terminal:
        await terminal.see("très bien", "○ ready")
        await terminal.submit("/copy ")
        await terminal.until(pasteboard.exists)
    assert pasteboard.read_text("utf-8") == "en_US.UTF-8\ntrès bien"


def test_over_ssh_the_far_pasteboard_is_left_alone_and_terminal_app_is_told(pasteboard, monkeypatch):
    monkeypatch.setenv("SSH_TTY", "/dev/pts/1")
    assert "Not copied" in copy_on_desktop("text") and not pasteboard.exists()
