"""The bases of frozen records. A msgspec struct costs a fraction of a dataclass to define, which counts at launch."""

import re

from msgspec import Struct


def snake_case(name: str) -> str:
    return re.sub(r"(?<!^)(?=[A-Z])", "_", name).lower()


class Data(Struct, frozen=True, omit_defaults=True):
    pass


class Tagged(Data, frozen=True, tag_field="type", tag=snake_case):
    """Carries its class name as `type` in JSON."""
