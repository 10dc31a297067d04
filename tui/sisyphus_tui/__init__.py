"""The command line and the front ends."""
