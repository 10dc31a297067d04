import unittest

from garage.price import day_pass


class DayPass(unittest.TestCase):
    def test_day_pass(self):
        self.assertEqual(day_pass(2), 40)
