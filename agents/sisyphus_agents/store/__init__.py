"""Session logs, and the state that they fold into."""
