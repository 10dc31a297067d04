"""Frozen messages, commands and events. No I/O."""
