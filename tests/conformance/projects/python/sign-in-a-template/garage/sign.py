from pathlib import Path


def sign():
    return Path("templates/sign.txt").read_text().strip()
