def price(minutes):
    hours = minutes // 60
    return hours * 3
