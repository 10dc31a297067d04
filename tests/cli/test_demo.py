"""The tour runs on the real engine to its end."""

from msgspec.structs import replace

from sisyphus_agents.engine.session import Session
from sisyphus_agents.protocol import events as ev
from sisyphus_tui.demo import PROMPT, stage
from support.harness import Driver


async def test_the_tour_catches_a_bent_test_and_ends_verified():
    with stage(pace=0) as options:
        driver = Driver(await Session.open(replace(options, approve_plan=True)))
        ended = await driver.turn(PROMPT)
        await driver.close()
    assert (ended.status, ended.bad_citations) == ("verified", ())
    assert len(driver.all(ev.ToolFinished, ok=False)) == 1 and not driver.all(ev.Asked)  # the run of the old test
    assert "fails as it was written" in driver.all(ev.RoundStarted)[0].reason
