import unittest
from pathlib import Path

from garage.sign import sign


class Sign(unittest.TestCase):
    def test_sign(self):
        self.assertEqual(sign(), Path("expected/sign.txt").read_text().strip())
