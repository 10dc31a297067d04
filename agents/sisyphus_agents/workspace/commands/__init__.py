"""Works out from its text what a shell command would do."""
