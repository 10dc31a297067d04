from garage.price import price


def test_whole_hours():
    assert price(120) == 8


def test_begun_hour():
    assert price(90) == 8
