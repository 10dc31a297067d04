import os

import pytest

from sisyphus_agents.protocol.errors import UsageError
from sisyphus_tui.cli.stdin import full_prompt


@pytest.fixture
def pipe(monkeypatch):
    """Gives the writing end of a pipe that is standard input."""
    reading, writing = os.pipe()
    with open(reading) as stdin, open(writing, "wb", buffering=0) as far_end:
        monkeypatch.setattr("sys.stdin", stdin)
        monkeypatch.setattr("sisyphus_tui.cli.stdin.SILENT_SECONDS", 0.01)
        yield far_end


def test_piped_text_reaches_the_model_with_the_prompt(harness):
    assert harness.sisyphus("exec", "Explain this log.", stdin="\ufefffatal: überlauf\n").code == 0
    assert "Explain this log." in harness.asked()[0].text and "fatal: überlauf" in harness.asked()[0].text


def test_a_silent_pipe_is_left_and_mentioned(pipe, capsys):
    assert full_prompt("Go.") == "Go." and "stayed silent" in capsys.readouterr().err


def test_an_empty_pipe_adds_nothing(pipe, capsys):
    pipe.close()
    assert full_prompt("Go.") == "Go." and not capsys.readouterr().err


def test_another_encoding_is_named_to_the_user_and_the_model(pipe, capsys):
    pipe.write(b"one\ncaf\xe9\n")
    pipe.close()
    assert "not UTF-8, first at line 2" in full_prompt("Go.") and "not UTF-8" in capsys.readouterr().err


def test_binary_input_is_refused(pipe):
    pipe.write("text".encode("utf-16"))
    pipe.close()
    with pytest.raises(UsageError, match="not UTF-8"):
        full_prompt("Go.")
