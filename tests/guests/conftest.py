import pytest

from support.guests import ScriptedGuest, processes_with


@pytest.fixture
async def guest(harness):
    guest = ScriptedGuest()
    harness._pinned.clear()  # beside a guest, a reviewer with no model of its own does not run
    harness.config = guest.table()
    yield guest
    for driver in harness.drivers:
        await driver.close()
    assert not processes_with(str(guest.folder))
