"""Themes, as TOML data."""
