"""Running commands, jobs and terminals, and ending all that they start."""
