"""Guests: other vendors' agents, whose own programs do an agent's work over ACP. The library is slow to import."""
