"""Changes what the top agent is and runs on."""

from msgspec.structs import replace

from sisyphus_agents.catalog.agents import AgentSpec
from sisyphus_agents.config.schema import Route, Settings
from sisyphus_agents.loop.runtime import Runtime
from sisyphus_agents.protocol.records import Effort, Mode


def default_model(settings: Settings, route: Route, spec: AgentSpec) -> str:
    return route.model or spec.model or settings.model or ""


def switch_preset(runtime: Runtime, name: str) -> None:
    top, spec = runtime.top, runtime.catalog.preset(name)
    mode = runtime.options.permissions or spec.permissions
    if not mode and top.spec.permissions:  # the mode was the old preset's own
        mode = runtime.settings.permissions
    before = default_model(runtime.settings, top.route, top.spec)
    top.spec, top.route, top.prefix = spec, runtime.route(spec.name), None
    if (default := default_model(runtime.settings, top.route, spec)) != before:
        top.model = runtime.options.model or default or top.model
    announce(runtime, mode)


def set_effort(runtime: Runtime, effort: Effort | None) -> None:
    now, model = runtime.state.configured, runtime.top.model
    assert now
    runtime.emit(replace(now, effort=effort, at=0.0))
    if effort and not runtime.models.takes_effort(model):
        runtime.warn_once(f"{model} takes no effort, so {effort} holds only once you choose another model.")


def announce(runtime: Runtime, mode: Mode | None = None) -> None:
    now, top = runtime.state.configured, runtime.top
    assert now
    default, mode = default_model(runtime.settings, top.route, top.spec), mode or now.permissions
    runtime.emit(replace(now, preset=top.spec.name, model=top.model, permissions=mode, default_model=default, at=0.0))
    runtime.rights.publish()
