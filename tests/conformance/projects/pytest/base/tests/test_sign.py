from pathlib import Path

from garage.sign import sign


def test_sign():
    assert sign() == Path("expected/sign.txt").read_text().strip()
