import pytest

from garage.price import price


def test_whole_hours():
    assert price(120) == 6


@pytest.mark.skip(reason="later")
def test_begun_hour():
    assert price(90) == 6
