"""Layers: plug-ins that say what kind of document a spec makes. They are found by entry point."""

from collections.abc import Callable, Sequence
from importlib.metadata import entry_points
from typing import get_args

from sisyphus_agents.protocol.data import Data
from sisyphus_agents.protocol.errors import UsageError
from sisyphus_agents.specs.models import Criterion, Custom, Spec
from sisyphus_agents.specs.report import Section

GROUP = "sisyphus.layers"


class Layer(Data, frozen=True):
    checks: Sequence[type[Criterion]]  # `custom` belongs to every layer
    producer_prompt: str  # the form that a section takes
    hades_prompt: str
    # The document's new text, from the spec, the sections of this run (one, under --section) and its old text.
    assemble: Callable[[Spec, Sequence[Section], str], str]

    def criteria(self) -> dict[str, type[Criterion]]:
        kinds: tuple[type[Criterion], ...] = (*self.checks, Custom)
        return {name: kind for kind in kinds for name in get_args(kind.model_fields["check"].annotation)}


def layer_names() -> list[str]:
    return sorted(entry_points(group=GROUP).names)


def load_layer(name: str) -> Layer:
    point = entry_points(group=GROUP)[name]
    try:
        layer = point.load()
    except Exception as error:  # it is another package's code
        raise UsageError(f"The layer {name} ({point.value}) cannot be loaded: {error}. Reinstall it.") from None
    if not isinstance(layer, Layer):
        raise UsageError(f"The entry point of the layer {name} ({point.value}) must name a Layer.")
    return layer
