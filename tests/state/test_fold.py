"""The fold from events to what is shown."""

import random

from sisyphus_agents.protocol import events as e
from sisyphus_agents.protocol.messages import Reasoning, Text, ToolCall, Usage
from sisyphus_agents.protocol.records import MAIN, Change, GitFile, GitStatus, Plan, Step
from sisyphus_tui.state import View
from sisyphus_tui.state.entries import Streamed


def fold(*events):
    view = View()
    for event in events:
        view.apply(event)
    return view


def replied(*parts, agent=MAIN, cost=0.25, model="local/main"):
    return e.Replied(agent, model, parts, Usage(input=200, output=50), cost, 1000)


def lane(id, parent=MAIN, group=""):
    return e.LaneStarted(id, "explore", parent, "local/main", "Look.", group=group)


def texts(view):
    entries = view.transcripts[MAIN].entries
    return [(entry.kind, entry.text) for entry in entries if isinstance(entry, Streamed) and entry.text]


def test_a_message_is_queued_until_delivered_and_context_never_shows():
    view = fold(
        e.MessageQueued(MAIN, 1, "context", "The date."),
        e.MessageQueued(MAIN, 2, "user", "Fix it."),
        e.MessageQueued(MAIN, 3, "user", "No, wait."),
    )
    assert [message.id for message in view.queued] == [2, 3]
    assert not view.transcripts[MAIN].entries
    for event in (e.MessageDelivered(MAIN, 1), e.MessageDelivered(MAIN, 2), e.MessageWithdrawn(MAIN, 3)):
        view.apply(event)
    assert [entry.text for entry in view.transcripts[MAIN].entries] == ["Fix it."]
    assert (view.title, view.queued) == ("Fix it.", [])


def test_the_message_that_opens_a_turn_is_shown_at_once_and_only_once():
    view = fold(e.TurnStarted(1), e.MessageQueued(MAIN, 1, "user", "Fix it."), e.MessageQueued(MAIN, 2, "user", "Now."))
    chat = view.transcripts[MAIN].entries
    assert ([entry.text for entry in chat], [one.text for one in view.queued]) == (["Fix it."], ["Now."])
    for id in (1, 2):
        view.apply(e.MessageDelivered(MAIN, id))
    assert [entry.text for entry in chat] == ["Fix it.", "Now."]


def test_a_round_is_one_entry_that_holds_its_message():
    nudge = e.MessageQueued(MAIN, 1, "program", "Mend the tests.", label="tests failed")
    [note] = fold(e.RoundStarted(1, 25, "tests failed"), nudge, e.MessageDelivered(MAIN, 1)).transcripts[MAIN].entries
    assert (note.text, note.detail) == ("Round 1 of 25: tests failed", "Mend the tests.")


def test_a_plan_that_awaits_the_user_is_no_work():
    view = fold(e.TurnStarted(1), e.ToolStarted(MAIN, "1", "submit_plan", "Plan"), e.PlanChanged(Plan("awaiting")))
    assert view.activity == ("waiting", "waiting for you: approve the plan")


def test_a_live_session_reads_as_its_log_does():
    chance = random.Random(1)
    for _ in range(100):
        events = []
        for _ in range(chance.randint(1, 3)):
            events += [e.Requesting(MAIN, "m")]
            events += [e.Delta(MAIN, chance.choice(["text", "reasoning", "call"]), "x") for _ in range(3)]
        parts = [chance.choice([Text, Reasoning])(f"part {n}") for n in range(chance.randint(0, 4))]
        assert texts(fold(*events, replied(*parts))) == texts(fold(replied(*parts)))


def test_the_activity_says_what_is_awaited():
    view = fold(e.TurnStarted(1, at=10), e.ToolStarted(MAIN, "1", "bash", "make"))
    assert view.activity == ("working", "run make")
    view.apply(e.Asked(1, "explore-1", "permission", "Run make?"))
    assert view.activity == ("waiting", "waiting for you: explore-1: Run make?")
    for event in (e.Answered(1, "once"), e.ToolFinished(MAIN, "1", ""), e.Retrying(MAIN, 1, 5, 2, "busy")):
        view.apply(event)
    assert view.activity == ("retrying", "waiting for retry 1 of 5: busy")
    view.apply(e.TurnEnded("interrupted", at=13))
    assert (view.activity.kind, view.running, view.transcripts[MAIN].entries[-1].seconds) == ("idle", False, 3)


def test_an_unknown_price_is_not_zero():
    view = fold(replied(), lane("a"), replied(agent="a", cost=None, model="other/fallback"))
    assert (view.spend.cost, view.spends[MAIN].cost, view.context_share) == (None, 0.25, 0.25)
    assert str(view.spend) == "$0.25 + unknown"
    assert view.lanes["a"].model == "other/fallback"


def test_lanes_stand_in_tree_order():
    view = fold(lane("a", group="find"), lane("b"), lane("c", group="find"), lane("d", parent="a"))
    assert [(id, lane.depth) for id, lane in view.lanes.items()] == [("a", 0), ("d", 1), ("c", 0), ("b", 0)]


def test_a_lane_counts_only_its_working_time_and_keeps_its_tail():
    view = fold(lane("a"), e.LaneChanged("a", "running", at=10), e.Delta("a", "text", "one\n\x1b[2Jtwo"))
    assert view.apply(e.Delta("a", "text", "!")) == {"lanes"}
    view.apply(e.LaneChanged("a", "cancelled", at=14))
    view.apply(e.LaneChanged("a", "running", at=100))
    assert (view.lanes["a"].seconds(101), view.lanes["a"].transcript.tail) == (5, "one two!")


def test_calls_nest_and_one_that_never_started_still_shows():
    view = fold(
        replied(ToolCall("1", "run_code", "{}"), ToolCall("2", "edit", "{}")),
        e.ToolStarted(MAIN, "1", "run_code", ""),
        e.ToolStarted(MAIN, "1.1", "read", "a", within="1"),
        e.ToolFinished(MAIN, "2", "Interrupted.", ok=False),
    )
    shown = [(call.name, call.depth, call.state) for call in view.transcripts[MAIN].entries]
    assert shown == [("run_code", 0, "running"), ("read", 1, "running"), ("edit", 0, "failed")]


def test_earlier_revisions_belong_to_the_current_plan():
    first, second = (Plan("reviewing", revision=n, steps=(Step("1", f"Take {n}"),)) for n in (1, 2))
    view = fold(*map(e.PlanChanged, (Plan("analysing"), first, second, second)))
    assert view.earlier_plans == [first]
    view.apply(e.PlanChanged(Plan("analysing")))
    assert view.earlier_plans == []


def test_a_command_stands_for_its_turn_until_a_message_does():
    view = View()
    for turn, command in enumerate(["", "/spec a.json", "/plan Fix it."], 1):
        view.apply(e.TurnStarted(turn, command))
    view.apply(e.MessageQueued(MAIN, 1, "user", "Fix it."))
    assert [entry.text for entry in view.transcripts[MAIN].entries] == ["/spec a.json", "Fix it."]


def test_a_file_keeps_its_author_until_it_is_committed():
    changes = (Change("a", "added", "implementer-1"), Change("b", "added", MAIN))
    view = fold(e.FilesChanged(changes), e.TurnStarted(2), e.GitChanged(GitStatus(files=(GitFile("a", "?"),))))
    assert view.authors == {"a": "implementer-1"}


def test_a_change_is_open_until_a_commit_takes_it():
    def git(paths, *commits):
        return e.GitChanged(GitStatus(files=tuple(GitFile(path, "M") for path in paths), commits=commits))

    view = fold(e.FilesChanged(tuple(Change(path, "modified", MAIN) for path in "ab")), git("", "1"))
    for status, left in [(git("ab", "1"), "ab"), (git("b", "2", "1"), "b"), (git("ab", "2", "1"), "ab")]:
        view.apply(status)
        assert [change.path for change in view.open_changes] == list(left)
