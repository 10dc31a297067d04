"""Agents, skills and prompts as data."""
