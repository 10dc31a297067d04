"""Requests, answers and skills reach the model whole, or the user is told."""

import pytest

from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.commands import Answer, Prompt
from support.model import call

WINDOW = '[models."local/main"]\ncontext_window = 20000\n'


def rules(name, number):
    return " ".join(f"{name}-{n:05}" for n in range(number))


def notices(driver):
    return [notice.text for notice in driver.all(ev.Notice)]


@pytest.fixture
def filler(harness):
    """Steps that first prune results, and then need a summary."""
    harness.config = WINDOW
    harness.repo.commit({f"f{n}.txt": f"FILE-{n} some filler text\n" * 600 for n in range(4)})
    harness.script("summarizer", then="A summary.")
    reads = [call("read", path=f"f{n}.txt") for n in range(4)]
    return reads + [["musing " * 2000, call("grep", pattern=f"p{n}")] for n in range(7)]


async def test_a_request_that_cannot_fit_is_refused_and_the_session_goes_on(harness):
    harness.config = WINDOW
    driver = await harness.open(preset="standard")
    ended = await driver.turn(rules("rule", 10_000))
    assert ended.status == "error" and "109,999 bytes" in ended.reason and not harness.asked()
    assert (await driver.turn("Hello.")).status == "answered" and "rule-0" not in harness.asked()[0].text


async def test_a_request_that_nearly_fills_the_window_is_always_whole(harness, filler):
    harness.script("main", *filler[:2], filler[-1])
    request = rules("rule", 4500)
    assert (await harness.turn(request, preset="standard")).status == "answered"
    assert [(one.text.count(request), len(one.text) < 75_000) for one in harness.asked()] == [(1, True)] * 4


async def test_earlier_requests_outlast_two_summaries_and_a_restart(harness):
    harness.script("summarizer", then="A summary.")
    driver, first = await harness.open(), rules("rule", 1500)
    for text in (first, "Yes.", "And this.", "And that.", "/compact", "More.", "/compact"):
        await driver.turn(text)
    await driver.close()
    await harness.turn(latest=True)
    assert harness.asked()[-1].text.count(first) == 1 and not notices(harness.last)


async def test_a_request_that_must_go_is_named_once_and_summarised_from_all_its_words(harness):
    harness.config = WINDOW
    harness.script("summarizer", then="A summary.")
    driver, first = await harness.open(preset="standard"), rules("rule", 1500)
    for text in (first, "SECOND", "THIRD", "/compact", "Go on.", "/compact", "Last."):
        await driver.turn(text)
    (notice,) = notices(driver)
    assert 'the request "rule-00000' in notice and first in harness.asked("summarizer")[0].text
    assert "SECOND" in harness.asked()[-1].text and "rule-00700" not in harness.asked()[-1].text


async def test_a_skill_and_an_answer_outlast_pruning_and_summaries(harness, filler):
    skill, answer = rules("step", 500), rules("said", 200)
    harness.repo.write({".claude/skills/audit/SKILL.md": skill})
    harness.script("main", [call("skill", name="audit"), call("ask_user_question", question="How?")], *filler)
    driver = await harness.open(preset="standard", trust=True)
    driver.submit(Prompt("Audit."))
    driver.submit(Answer((await driver.next(ev.Asked)).id, "once", answer))
    await driver.rest()
    assert {bool(one.dropped) for one in driver.all(ev.Compacted)} == {True, False}
    assert {(one.text.count(skill), one.text.count(answer)) for one in harness.asked()[1:]} == {(1, 1)}


@pytest.mark.parametrize("config", ["", WINDOW], ids=["fits", "too long"])
async def test_a_long_skill_is_loaded_whole_or_refused_aloud(harness, config):
    harness.config, skill = config, rules("step", 6000)
    harness.repo.write({".claude/skills/audit/SKILL.md": skill})
    harness.script("main", call("skill", name="audit"))
    await harness.turn(trust=True)
    assert harness.asked()[1].news.count("step-") == (0 if config else 6000)
    assert any("audit has 65,999 bytes" in text for text in notices(harness.last)) == bool(config)


@pytest.mark.parametrize("window", [128_000, 10_000])
async def test_the_reviewer_reads_the_whole_request_or_the_user_is_told(harness, window):
    harness.config = f'review = "always"\n[checks]\nt = "true"\n[models."local/reviewer"]\ncontext_window = {window}'
    harness.script("main", call("write", path="a.py", content="x = 1\n" * 9000))
    request = rules("rule", 2000)
    await harness.turn(request, preset="standard", permissions="full")
    told = any("reviewer's window" in text for text in notices(harness.last))
    assert (request in harness.asked("reviewer")[0].text, told) == (window > 10_000, window == 10_000)
