def price(minutes):
    hours = (minutes + 59) // 60
    return hours * 4
