import pytest

from sisyphus_agents.protocol import events as ev


@pytest.fixture
def results(harness):
    """Has the top agent make each call in a reply of its own, and gives what it got back."""

    async def run(*calls, preset="creator", **options):
        harness.script("main", *calls)
        await harness.turn(preset=preset, **options)
        return harness.last.all(ev.ToolFinished, agent="main", within="")[-len(calls) :]

    return run
