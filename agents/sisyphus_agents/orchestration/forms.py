"""The forms in which a consulted agent gives its answer."""

import contextlib
import json
import re
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from sisyphus_agents.loop.gate import fitted_arguments
from sisyphus_agents.protocol.errors import Refusal
from sisyphus_agents.tools.base import A, schema_of

T = TypeVar("T")

_FENCED = re.compile(r"^```\w*\s*?\n(.*?)^```", re.DOTALL | re.MULTILINE)
_BRACKETED = re.compile(r"^\[.*\]|\{.*\}", re.DOTALL | re.MULTILINE)


class Misfit(Refusal):
    """An answer is not in the form that was asked for."""


class Form(ABC, Generic[T]):
    """Says how an agent is to answer, and reads a value from its last message."""

    @abstractmethod
    def demand(self, *, has_tools: bool) -> str:
        """Return the words that end the brief. `has_tools` is false for a model that cannot call our tools."""

    @abstractmethod
    def read(self, text: str) -> T:
        """Return the answer that a message holds, or raise Misfit. It runs in a thread."""

    def reminder(self, misfit: Misfit, *, has_tools: bool) -> str:
        """Return the words that ask again, after a message that held no answer."""
        return f"Your answer cannot be used: {misfit}. {self.demand(has_tools=has_tools)}"


class Prose(Form[str]):
    """The answer is the agent's last message, whatever it says."""

    def demand(self, *, has_tools: bool) -> str:
        return ""

    def read(self, text: str) -> str:
        return text


@dataclass(frozen=True)
class Call(Form[A]):
    """The answer is a call of a tool, or else that call's arguments written as JSON."""

    tool: str
    description: str
    arguments: type[A]
    report: Callable[[A], str]  # the answer in words, which the lane shows as its report

    def demand(self, *, has_tools: bool) -> str:
        if has_tools:
            return f"End by calling `{self.tool}`."
        return f"You have no `{self.tool}` tool. {json_demand(schema_of(self.arguments))}"

    def reminder(self, misfit: Misfit, *, has_tools: bool) -> str:
        if not has_tools:
            return super().reminder(misfit, has_tools=False)
        # Some models cannot make a call at all, so the way in text is offered too.
        return f"Give your answer by calling `{self.tool}`. If you cannot: {json_demand(schema_of(self.arguments))}"

    def read(self, text: str) -> A:
        given = find_json(text)
        if not isinstance(given, dict):
            raise Misfit("it is not a JSON object")
        try:
            return fitted_arguments(self.arguments, given, schema_of(self.arguments))
        except Refusal as refusal:
            raise Misfit(str(refusal)) from None


def json_demand(schema: dict[str, Any]) -> str:
    """Return the words that ask for a last message in JSON."""
    return (
        "A program reads your last message, so in place of a report in prose, make it one JSON value and nothing "
        f"else, fitting this schema:\n{json.dumps(schema)}"
    )


def find_json(text: str) -> Any:
    """Return the JSON value in a message, which may be in a code fence or have words around it."""
    for candidate in (text, *_FENCED.findall(text)[-1:], *_BRACKETED.findall(text)):
        with contextlib.suppress(ValueError, RecursionError):
            return json.loads(candidate, strict=False, parse_constant=_no_number)
    raise Misfit("it is not valid JSON")


def _no_number(word: str) -> None:
    raise ValueError(f"JSON has no {word}")
