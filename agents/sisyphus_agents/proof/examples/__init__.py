"""Examples: commands that run the user's request on the old code and on the new."""
