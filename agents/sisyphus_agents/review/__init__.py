"""A change as the user reviews it: its hunks, and reverting and staging them. Everything here blocks."""
