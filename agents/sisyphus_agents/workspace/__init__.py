"""The user's files, processes, sandbox and git."""
