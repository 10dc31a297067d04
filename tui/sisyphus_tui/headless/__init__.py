"""The front end with no UI."""
