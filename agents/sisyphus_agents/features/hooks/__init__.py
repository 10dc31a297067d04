"""The guards that users wrote for Claude Code: hooks, permission rules, and the scopes of an agent's tools."""

from sisyphus_agents.features.hooks import settings
from sisyphus_agents.features.hooks.around_session import AroundSession
from sisyphus_agents.features.hooks.around_tools import AroundTools, keep_to_scopes
from sisyphus_agents.features.hooks.around_turns import AroundTurns
from sisyphus_agents.features.hooks.runner import Runner
from sisyphus_agents.orchestration.hub import Hub
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.text import encodable, printable


def install(hub: Hub) -> None:
    runtime, guards = hub.runtime, settings.load(hub.runtime.config)
    runner = Runner(runtime, guards.hooks)

    async def warn() -> None:
        for text in guards.faults + guards.unsupported:
            runtime.emit(ev.Notice(printable(encodable(text)), "warning"))

    runtime.hooks.background.append(warn)
    runtime.hooks.before_tool.append(keep_to_scopes)
    if guards.hooks or guards.deny or guards.ask:
        tools = AroundTools(runtime, guards, runner)
        runtime.hooks.before_tool.append(tools.before)
        runtime.hooks.before_asking.append(tools.before_asking)
        runtime.hooks.tool_failed.append(tools.failed)
        runtime.hooks.after_tool.append(tools.after)
    if guards.hooks:
        turns = AroundTurns(hub, runner)
        runtime.hooks.background += [AroundSession(hub, runner).start, turns.start]
        runtime.hooks.before_rest.append(turns.before_rest)
