import pytest

from support.providers import Wire


@pytest.fixture
async def wire():
    wire = Wire()
    yield wire
    if wire.models:
        await wire.models.close()
    wire.server.close()
    assert not wire.server.faults
