"""Code mode: `run_code`, `workflow` and `extend`, on one sandboxed interpreter."""

from sisyphus_agents.features.scripts.extend import Extend
from sisyphus_agents.features.scripts.run_code import RunCode
from sisyphus_agents.features.scripts.workflow import Workflow
from sisyphus_agents.orchestration.hub import Hub


def install(hub: Hub) -> None:
    hub.runtime.add_tools(RunCode(hub), Workflow(hub), Extend(hub))
