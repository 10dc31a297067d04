"""Changes what the top agent is and runs on."""

from msgspec.structs import replace

from sisyphus_agents.loop.runtime import Runtime
from sisyphus_agents.protocol.records import Mode


def switch_preset(runtime: Runtime, name: str) -> None:
    top, spec = runtime.top, runtime.catalog.preset(name)
    mode = runtime.options.permissions or spec.permissions
    if not mode and top.spec.permissions:  # the mode was the old preset's own
        mode = runtime.settings.permissions
    top.spec, top.route, top.prefix = spec, runtime.route(spec.name), None
    top.model = runtime.options.model or top.route.model or spec.model or top.model
    announce(runtime, mode)


def announce(runtime: Runtime, mode: Mode | None = None) -> None:
    now, top = runtime.state.configured, runtime.top
    assert now
    runtime.emit(replace(now, preset=top.spec.name, model=top.model, permissions=mode or now.permissions))
    runtime.rights.publish()
