from garage.price import day_pass


def test_day_pass():
    assert day_pass(2) == 40
