import unittest

from garage.price import price


class Price(unittest.TestCase):
    def test_whole_hours(self):
        self.assertEqual(price(minutes=120), 6)

    def test_begun_hour(self):
        self.assertEqual(price(minutes=90), 6)
