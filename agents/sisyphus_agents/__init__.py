"""The engine of sisyphus-tui. Front ends use `client`, `config` and `protocol`; commands also use `engine`."""

__version__ = "0.3.0"
