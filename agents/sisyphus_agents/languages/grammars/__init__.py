"""One module for each language. Each defines LANGUAGE."""
