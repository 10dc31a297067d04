"""Waivers, excuses and green verdicts, as the engine folds them from a log."""

import json

import pytest

from sisyphus_agents.protocol import events as ev
from sisyphus_agents.store import log
from sisyphus_agents.store.state import State
from sisyphus_agents.store.waivers import Waivers


def folded(*events):
    state = State()
    for event in events:
        state.apply(event)
    return state


def stored(**evidence):
    return log.decode(json.dumps({"type": "evidence_changed", "evidence": evidence}).encode())


def test_waivers_fold_and_can_be_carried_into_another_session():
    waivers = folded(
        ev.Waived("finding", ("a",)),
        ev.Waived("test", ("test_old", "test_mended")),
        ev.Waived("check", ("make lint",), "E1"),
        ev.WaiversLapsed(("test_mended",)),
        ev.Excused("b", "Drop that test."),
    ).waivers
    assert waivers == Waivers({"a"}, {"test_old"}, {"make lint": "E1"}, {"b": "Drop that test."})
    assert folded(*waivers.as_events()).waivers == waivers


def test_what_older_formats_stored_means_what_it_did():
    place = {"path": "a.py", "line": 1, "text": "x"}
    first = stored(violations=[{"id": "v", "rule": "suppression", "waived": True, **place}])
    findings = [
        {"id": "b", "kind": "bent", "excused": True, "quote": "Change the test.", **place},
        {"id": "u", "kind": "unexercised", "waived": True, **place},
    ]
    second = stored(proof={"status": "verified", "reason": "", "findings": findings})
    assert [finding.fails for event in (first, second) for finding in event.evidence.findings] == [True, True, False]
    assert folded(first, second).waivers == Waivers({"v", "u"}, excuses={"b": "Change the test."})


@pytest.mark.parametrize(("status", "settled"), [("verified", [1]), ("passing", [1]), ("unverified", [])])
def test_either_green_word_settles_the_change(status, settled):
    assert folded(ev.TurnStarted(1), ev.TurnEnded(status)).files.green_turns == settled


def test_only_its_owner_moves_a_log_of_format_2_to_the_present_format(tmp_path):
    path = tmp_path / "one.jsonl"
    path.write_text('{"type":"session_started","version":2,"id":"one","cwd":"."}\n')
    log.LogWriter(path, visitor=True).close()
    assert json.loads(path.read_text())["version"] == 2
    log.LogWriter(path).close()
    assert json.loads(path.read_text())["version"] == ev.FORMAT_VERSION
