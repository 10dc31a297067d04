"""The box in which the user writes."""

from sisyphus_tui.app.prompt.box import PromptBox

__all__ = ["PromptBox"]
