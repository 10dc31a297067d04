"""A tiny layer, as another package would write one."""

from typing import Literal

from sisyphus_agents.specs.layers import Layer
from sisyphus_agents.specs.models import Criterion


class Shouts(Criterion):
    """Capitals, and at least `marks` exclamation marks."""

    check: Literal["shouts"]
    marks: int

    def fault(self, draft):
        return None if draft.isupper() and draft.count("!") >= self.marks else "Louder."


def assemble(spec, sections, old):
    return "".join(f"{one.name}: {one.content}\n" for one in sections if one.status == "passed") or old


LAYER = Layer([Shouts], "Plain text.", "", assemble)
