from garage.price import price


def test_whole_hours():
    assert price(minutes=120) == 6


def test_begun_hour():
    assert price(minutes=90) == 6
