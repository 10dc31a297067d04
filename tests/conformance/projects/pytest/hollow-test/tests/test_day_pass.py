from garage.price import day_pass


def test_day_pass():
    day_pass(2)
