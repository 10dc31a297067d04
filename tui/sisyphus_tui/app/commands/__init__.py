"""The slash commands: each talks to the session or the disk, and opens the dialogs that it needs."""
