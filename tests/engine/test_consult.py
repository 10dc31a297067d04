"""Asking an agent for a typed answer."""

import threading

import pytest

from sisyphus_agents.orchestration.consult import NoAnswer, Question, consult
from sisyphus_agents.orchestration.forms import Call
from sisyphus_agents.orchestration.lanes import Assignment
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.errors import Refusal
from sisyphus_agents.tools.base import Arguments
from sisyphus_agents.tools.bash import Bash
from support.model import Failure, call


class Guess(Arguments):
    number: int


GUESS = Call("submit_guess", "Gives your guess.", Guess, lambda guess: f"It is {guess.number}.")


async def ask(harness, *replies, then="Done.", background=False, **question):
    harness.script("explore", *replies, then=then)
    hub = (await harness.open()).session._hub
    spec = hub.runtime.catalog.agents["explore"].model_copy(update={"tools": ("read", "bash")})
    job = Assignment(spec, "Guess", "Guess a number.", background=background)
    return consult(hub.runtime, hub.lanes, Question(job, GUESS, **question))


async def must_be_even(guess):
    if guess.number % 2:
        raise Refusal("It must be even.")


@pytest.mark.parametrize(
    "reply", [call("submit_guess", number=4), '{"number": 4}', 'I looked at {this}.\n```json\n{"number": 4}\n```']
)
async def test_answer_is_a_call_or_json_in_the_text(harness, reply):
    consultation = await ask(harness, reply)
    assert await consultation.answer() == Guess(number=4)
    assert len(harness.asked("explore")) == 1 and not harness.last.all(ev.MessageQueued, source="notice")


async def test_model_that_makes_no_call_is_shown_the_schema(harness):
    consultation = await ask(harness, "Four, I think.", '{"number": 4}')
    assert (await consultation.answer()).number == 4
    assert "integer" in harness.asked("explore")[1].news


@pytest.mark.parametrize("odd", [call("submit_guess", number=3), '{"number": 3}'])
async def test_refused_answer_goes_back(harness, odd):
    consultation = await ask(harness, odd, call("submit_guess", number=4), check=must_be_even)
    assert (await consultation.answer()).number == 4
    assert "It must be even." in harness.asked("explore")[1].news


@pytest.mark.parametrize(
    ("reply", "requests", "why"),
    [("No idea.", 3, "not valid JSON"), (call("submit_guess", number=3), 3, "even"), (Failure(401, "No."), 1, "401")],
)
async def test_asking_again_is_bounded(harness, reply, requests, why):
    consultation = await ask(harness, then=reply, check=must_be_even)
    with pytest.raises(NoAnswer, match=why):
        await consultation.answer()
    assert len(harness.asked("explore")) == requests


async def test_lane_works_in_its_own_place_with_its_own_tools(harness, tmp_path):
    place = tmp_path / "copy"
    place.mkdir()
    (place / "README.md").write_text("the old text\n")
    look = [call("read", path="README.md"), call("bash", command="tr a-z A-Z < README.md")]
    consultation = await ask(harness, look, call("submit_guess", number=4), place=place, tools=[Bash()])
    await consultation.answer()
    seen = harness.asked("explore")[1].news
    assert "the old text" in seen and "THE OLD TEXT" in seen


async def test_turn_does_not_wait_for_a_lane_in_the_background(harness):
    turn_ended = threading.Event()
    harness.script("main", call("wait"))
    consultation = await ask(harness, lambda _: turn_ended.wait(60) and call("submit_guess", number=4), background=True)
    assert (await harness.last.turn()).status == "answered" and consultation.lane.live
    turn_ended.set()
    assert (await consultation.answer()).number == 4
    assert not any(consultation.id in request.text for request in harness.asked())
