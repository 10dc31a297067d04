"""Finds the stylesheet that lies beside a module."""

from pathlib import Path


def stylesheet(module_file: str) -> str:
    return Path(module_file).with_suffix(".tcss").read_text("utf-8")
