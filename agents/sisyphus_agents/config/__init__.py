"""Layered, validated TOML, and where things are kept."""
