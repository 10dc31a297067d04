"""What is installed, and what a preset would send."""

from sisyphus_agents.catalog.catalog import Catalog
from sisyphus_agents.config.layers import load
from sisyphus_agents.config.options import Options
from sisyphus_agents.engine.opening import assemble
from sisyphus_agents.loop.agent import Prefix
from sisyphus_agents.loop.prefix import build_prefix
from sisyphus_agents.protocol.records import Choice


def presets(options: Options) -> tuple[list[Choice], list[str]]:
    """The presets, and what is wrong with any agent file."""
    catalog = Catalog.load(load(options))
    return catalog.presets(), catalog.problems


def tools(options: Options) -> list[Choice]:
    """All that the chosen preset may call."""
    runtime = assemble(options, for_work=False).runtime
    runtime.journal.close()
    return [Choice(name, tool.description) for name, tool in runtime.tools_of(runtime.top.spec, as_lane=False).items()]


def prefix(options: Options) -> Prefix:
    """The prompt and the tools that open each request of the chosen preset."""
    runtime = assemble(options, for_work=False).runtime
    runtime.journal.close()
    return build_prefix(runtime, runtime.top)
