"""The bases of everything that crosses the seam or reaches the log."""

import re

from msgspec import Struct


def snake_case(name: str) -> str:
    return re.sub(r"(?<!^)(?=[A-Z])", "_", name).lower()


class Data(Struct, frozen=True, omit_defaults=True):
    pass


class Tagged(Data, frozen=True, tag_field="type", tag=snake_case):
    """Carries its class name as `type` in JSON."""
