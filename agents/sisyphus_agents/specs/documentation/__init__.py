"""The `documentation` layer: a Markdown document, with checks on its tables, headings and length."""

from pathlib import Path

from sisyphus_agents.config.files import read_toml
from sisyphus_agents.specs.documentation.assembly import assemble
from sisyphus_agents.specs.documentation.checks import CHECKS
from sisyphus_agents.specs.layers import Layer

_PROMPTS = read_toml(Path(__file__).with_name("prompts.toml"))
LAYER = Layer(CHECKS, _PROMPTS["producer"], _PROMPTS["hades"], assemble)
