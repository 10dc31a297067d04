import pytest

from support.providers import Wire


@pytest.fixture
async def wire():
    wire = Wire()
    yield wire
    for models in wire.opened:
        await models.close()
    wire.server.close()
    assert not wire.server.faults
