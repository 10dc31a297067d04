import unittest

from garage.price import price


class Price(unittest.TestCase):
    def test_whole_hours(self):
        self.assertEqual(price(120), 8)

    def test_begun_hour(self):
        self.assertEqual(price(90), 8)
