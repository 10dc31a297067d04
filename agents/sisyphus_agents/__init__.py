"""The engine of sisyphus-tui. Front ends use `engine`, `config` and `protocol` alone."""
