"""The facade that front ends use: open a session, submit commands, read events."""
