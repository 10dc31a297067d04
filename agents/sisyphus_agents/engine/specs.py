"""The spec engine as the command line sees it."""

from sisyphus_agents.config.layers import load
from sisyphus_agents.config.options import Options
from sisyphus_agents.specs.job import Order, SpecRun, prepare
from sisyphus_agents.specs.report import Report
from sisyphus_agents.specs.validation import json_schema, load_spec

__all__ = ["Order", "Report", "SpecRun", "json_schema", "load_spec", "rehearse"]


def rehearse(options: Options, order: Order) -> SpecRun:
    """What a run would do. It needs no model, and raises UsageError."""
    config = load(options)
    return prepare(order, config, options.permissions or config.settings.permissions)
