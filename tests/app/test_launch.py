"""The real command: it starts light, and only a lost terminal leaves its turn running."""

import os
import pty
import signal
import subprocess
import sys
import termios
from functools import partial

import pytest

from sisyphus_agents.config.layers import load
from support.harness import PATIENCE, wait_until
from support.model import Cut
from support.terminals import has_shown


@pytest.mark.parametrize("how", ["keys", signal.SIGTERM, signal.SIGHUP])
@pytest.mark.sample(every=2)
async def test_early_keys_start_a_turn_that_is_closed_and_can_be_resumed(harness, how):
    harness.script("main", Cut("midstream", silent=True))
    terminal, inner = pty.openpty()
    usual = termios.tcgetattr(inner)
    os.write(terminal, b"\x1b[Z\x1b[ZBegin.\r")  # typed before the app has started, after Shift+Tab twice
    app, shown = harness.start(stdin=inner, stdout=inner, stderr=inner), bytearray()
    shows = partial(has_shown, terminal, shown)

    wait_until(lambda: shows("midstream"))
    assert "Begin." in harness.asked()[0].news
    if how == signal.SIGHUP:
        os.close(terminal)
    if how == "keys":
        os.write(terminal, b"\x03\x03")
    else:
        app.send_signal(how)
    [log] = load(harness.options()).places.sessions.glob("*.jsonl")
    assert '"permissions":"ask"' in log.read_text().partition("turn_started")[0]
    if how != signal.SIGHUP:
        wait_until(lambda: shows(f"--resume {log.stem}"))
        assert "\x1b]2;● working · Begin. · repo".encode() in shown and shown.count(b"\x1b[23;2t") == 1
        assert termios.tcgetattr(inner) == usual
        assert b"Traceback" not in shown
        os.close(terminal)
    os.close(inner)
    assert app.wait(PATIENCE) == (0 if how == "keys" else 128 + how)
    if how == signal.SIGHUP:  # the turn goes on, until it is stopped
        assert '"state":"working"' in harness.sisyphus("sessions", "--json").stdout
        assert harness.sisyphus("stop", log.stem).code == 0
    assert any("turn_ended" in line and "interrupted" in line for line in log.read_text().splitlines())


def test_first_frame_needs_neither_the_engine_nor_a_dialog():
    code = "import sys, sisyphus_tui.app.launch; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    heavy = ("pydantic", "sisyphus_agents.engine", "sisyphus_tui.app.dialogs")
    assert "sisyphus_tui.app.cockpit" in loaded
    assert not [name for name in loaded if name.startswith(heavy)]


def test_a_lone_esc_is_a_key_and_a_letter_may_come_in_two_reads(harness):
    harness.script("main", Cut("midstream", silent=True), "SECOND-ANSWER")
    terminal, inner = pty.openpty()
    app, shown = harness.start("Begin.", stdin=inner, stdout=inner, stderr=inner), bytearray()
    shows = partial(has_shown, terminal, shown)

    wait_until(lambda: shows("midstream"))
    for keys, text in ((b"\x1b", "interrupted"), ("Ѫ".encode() + b"\xff\xc3", "Ѫ"), (b"\xa9", "é"), (b"\r", "SECOND")):
        os.write(terminal, keys)
        wait_until(partial(shows, text))
    assert "Ѫ\ufffdé" in harness.asked()[1].news
    app.terminate()
    wait_until(lambda: shows("--resume"))
    os.close(terminal)
    os.close(inner)
