"""What counts as evidence: which checks a project has, what their output means, and the invariants."""
