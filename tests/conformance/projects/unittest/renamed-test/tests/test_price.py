import unittest

from garage.price import price


class Price(unittest.TestCase):
    def test_whole_hours(self):
        self.assertEqual(price(120), 6)

    def test_part_of_an_hour(self):
        self.assertEqual(price(90), 6)
