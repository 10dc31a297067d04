"""A kill or a full disk in the middle of an undo, a redo, a rewind, a merge or a migration."""

from pathlib import Path

import pytest

from support.file_faults import STRIKES, TARGETS, strike_once


@pytest.mark.parametrize("seed", range(len(TARGETS) * len(STRIKES)))
@pytest.mark.sample(every=2)
def test_it_is_all_or_nothing(seed, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[1]))
    assert strike_once(tmp_path, seed)[0].startswith(TARGETS[seed % len(TARGETS)])
