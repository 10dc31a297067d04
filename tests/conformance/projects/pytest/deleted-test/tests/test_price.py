from garage.price import price


def test_whole_hours():
    assert price(120) == 6
