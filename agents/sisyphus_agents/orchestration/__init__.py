"""Turns, lanes, intent, the plan loop and the evidence gate."""
