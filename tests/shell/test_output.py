import random
import tracemalloc
from pathlib import Path

import pytest

from sisyphus_agents.protocol import limits
from sisyphus_agents.workspace.processes.output import SPILL_BYTES, Output

PIECES = {
    "\x1b[?1049h": "",
    "\x1b]0;title\x07": "",
    "\x1b[1;31m": "",
    "\x00": "",
    "é漢": "é漢",
    "x\r\n": "x\n",
    "ok": "ok",
}


@pytest.fixture
def output(tmp_path):
    return Output(lambda: tmp_path / "spill")


@pytest.mark.parametrize("pieces", [5, 200, 40_000])
def test_chunk_boundaries_change_nothing(output, pieces):
    dice = random.Random(pieces)
    chosen = dice.choices(list(PIECES), k=pieces)
    data = "".join(chosen).encode()
    start = 0
    while start < len(data):
        output.feed(data[start : (start := start + dice.randint(1, 9))])
    text, file = output.take()
    assert "\x1b" not in text
    assert (Path(file).read_text() if file else text) == "".join(map(PIECES.get, chosen))


def test_a_flood_keeps_start_and_end_in_flat_memory(output):
    chunk = b"flood\n" * 40_000
    tracemalloc.start()
    for data in (b"first\n", *[chunk] * 400, b"last\n"):
        output.feed(data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    text, file = output.take()
    assert text.startswith("first\n") and text.endswith("last\n") and file in text
    assert peak < 3_000_000 and Path(file).stat().st_size <= SPILL_BYTES


@pytest.mark.parametrize("size", [30_000, 300_000])
def test_bytes_that_are_not_text_stay_under_the_cap(output, size):
    output.feed(b"\xff" * size)
    assert len(output.take()[0].encode()) < limits.RESULT_BYTES


def test_a_progress_bar_shows_its_last_state(output):
    output.feed(b"1%\r50%\r100%\r\ndone")
    assert output.take() == ("100%\ndone", "") and output.take() == ("", "")


def test_a_failing_disk_loses_only_the_middle(tmp_path):
    output = Output(lambda: tmp_path / "gone" / "spill")
    output.feed(b"line\n" * 50_000 + b"end")
    text, _ = output.take()
    assert text.endswith("end") and "could not be saved" in text
