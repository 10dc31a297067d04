def sign():
    return "Open all day"
