"""An adapter per model API, and history repair."""
