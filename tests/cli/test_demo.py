"""The tour runs on the real engine to its end."""

from msgspec.structs import replace

from sisyphus_agents.engine.session import Session
from sisyphus_agents.protocol import events as ev
from sisyphus_tui.demo import PROMPT, stage
from support.harness import Driver


async def test_the_tour_catches_a_bent_test_and_an_unmet_example_and_ends_verified():
    with stage(pace=0) as options:
        driver = Driver(await Session.open(replace(options, approve_plan=True)))
        ended = await driver.turn(PROMPT)
        await driver.close()
    assert (ended.status, ended.bad_citations) == ("verified", ())
    assert len(driver.all(ev.ToolFinished, ok=False)) == 1 and not driver.all(ev.Asked)  # the run of the old test
    bent, unmet = driver.all(ev.RoundStarted)
    assert "fails as it was written" in bent.reason
    assert "the example" in unmet.reason and "more finding" not in unmet.reason
    assert [(example.before, example.after) for example in driver.evidence.proof.examples] == [("failed", "passed")]
    assert not [lane for lane in driver.all(ev.LaneChanged, state="finished") if lane.reason]
