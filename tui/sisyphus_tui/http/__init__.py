"""The HTTP API: commands in by POST, events out by SSE."""
