"""Everything that is asked of git, and the one way to make a copy of a project."""
