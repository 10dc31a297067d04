"""Finds a project's checks, and asks their runners for results by test. It knows no session and no change."""
