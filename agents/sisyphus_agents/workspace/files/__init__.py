"""Finding, reading and comparing the text of files."""
