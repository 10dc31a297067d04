import pytest

from support.probing import Probed


@pytest.fixture
def probed(tmp_path):
    return Probed(tmp_path)
