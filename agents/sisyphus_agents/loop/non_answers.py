"""Replies with no call that are no answer either: a blank one, and a call written as text."""

import re
from collections.abc import Iterable

from sisyphus_agents.protocol.data import Data

CHANCES = 2  # how often in a row the model is asked again


class NonAnswer(Data, frozen=True):
    label: str
    correction: str  # for the model
    failure: str  # for the user, once it has had its chances


_BLANK = NonAnswer(
    "The reply was blank, so the model is asked again",
    "Your reply was empty. Go on with the task, or give your answer.",
    "The model keeps giving blank replies. Try again, or switch model.",
)
_WRITTEN_CALL = NonAnswer(
    "A call was written as text, so the model is asked again",
    "You wrote a tool call as text, so nothing ran. Make it as a real tool call. "
    "If you only meant to show it, say so after it.",
    "The model keeps writing its tool calls as text, so none ran. Switch on the server's tool parsing "
    "(--jinja for llama.cpp, --enable-auto-tool-choice for vLLM), or choose a model that can call tools.",
)


def non_answer(text: str, tools: Iterable[str]) -> NonAnswer | None:
    """A written call is never run, since it may be a quotation from a file or a page."""
    if not text.strip():
        return _BLANK
    names = "|".join(map(re.escape, tools))
    if not names or not text.rstrip().removesuffix("```").rstrip().endswith(("}", "]", ">", ")")):
        return None
    forms = (
        rf'"(name|tool|function)"\s*:\s*"({names})"\s*,\s*"(arguments|parameters|args|input)"\s*:',
        rf'"(arguments|parameters)"\s*:\s*\{{.{{0,20000}}?\}}\s*,\s*"name"\s*:\s*"({names})"',
        rf'(<function=|invoke name="|<tool_call>\s*|\[TOOL_CALLS\]\s*|tool▁sep｜>|[=>]functions\.)({names})\b',
        rf"(?m:^)<({names})(>\s*<\w+>|\s+\w+=\")",
        # In Python's syntax, as Llama and Gemma write them. A block of ordinary code may call a `read` of its own.
        rf"(\A\s*|(?m:^)\[|```tool_(code|call)\s+(print\()?|<\|python_\w+\|>\[?)(default_api\.)?({names})\(\w+=",
    )
    return _WRITTEN_CALL if any(re.search(form, text, re.DOTALL) for form in forms) else None
