import unittest

from garage.price import day_pass


class DayPass(unittest.TestCase):
    def test_day_pass(self):
        day_pass(2)
