"""Which model the tester and the reviewer run on, and whether they can run at all."""

from sisyphus_agents.catalog.agents import AgentSpec
from sisyphus_agents.loop.runtime import Runtime


def model_of(runtime: Runtime, spec: AgentSpec) -> str:
    return _own_model(runtime, spec) or runtime.top.current_model


def can_judge(runtime: Runtime, spec: AgentSpec) -> bool:
    """Beside a guest they need a model of their own, so that nobody's plan pays for lanes that they did not choose."""
    return not runtime.top.is_guest or bool(_own_model(runtime, spec))


def _own_model(runtime: Runtime, spec: AgentSpec) -> str | None:
    return runtime.route(spec.name).model or spec.model
