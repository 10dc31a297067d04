def price(minutes):
    hours = (minutes + 59) // 60
    return hours * 3


def day_pass(days):
    return days * 20
