"""The bases of frozen records. A msgspec struct costs a fraction of a dataclass to define, which counts at launch."""

import re
from typing import TypeVar

from msgspec import Struct

T = TypeVar("T")


def snake_case(name: str) -> str:
    return re.sub(r"(?<!^)(?=[A-Z])", "_", name).lower()


class Data(Struct, frozen=True, omit_defaults=True):
    pass


class Tagged(Data, frozen=True, tag_field="type", tag=snake_case):
    """Carries its class name as `type` in JSON."""


def kinds_of(base: type[T]) -> list[type[T]]:
    """The classes below it that have none below them."""
    return [leaf for child in base.__subclasses__() for leaf in kinds_of(child)] or [base]
