"""A few rounds of the fault test. bench/faults.py runs many."""

import sys

import pytest

from support import host_faults
from support.faults import STRIKES, strike_once


@pytest.mark.skipif(sys.platform != "linux", reason="the full disk is made with Linux's prlimit")
@pytest.mark.parametrize("seed", range(len(STRIKES)), ids=STRIKES)
@pytest.mark.sample(every=2)
def test_a_strike_in_a_busy_turn_loses_nothing(tmp_path, seed):
    assert strike_once(tmp_path, seed)[0] == STRIKES[seed]


@pytest.mark.skipif(sys.platform != "linux", reason="a host is found by Linux's SO_PEERCRED")
@pytest.mark.parametrize("seed", [0, 3])
@pytest.mark.sample(every=2)
def test_a_strike_at_a_host_or_its_viewer_loses_nothing(tmp_path, seed):
    assert host_faults.strike_once(tmp_path, seed)[0] == host_faults.STRIKES[seed]
