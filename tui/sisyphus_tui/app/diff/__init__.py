"""The diff view: files beside hunks, with the proof in the margin."""
