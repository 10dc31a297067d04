"""The hooks of a session's own moments: its start and end, a summary, a failed turn, and a wait for the user."""

import asyncio

from sisyphus_agents.features.hooks.runner import HookOutput, Runner
from sisyphus_agents.loop.agent import Agent, Outcome, Stop
from sisyphus_agents.orchestration.hub import Hub
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.records import Status

IDLE_SECONDS = 60.0


class AroundSession:
    def __init__(self, hub: Hub, runner: Runner) -> None:
        self._hub, self._runtime, self._runner = hub, hub.runtime, runner
        self._starting: asyncio.Task[HookOutput] | None = None

    async def start(self) -> None:
        runtime, hooks = self._runtime, self._runtime.hooks
        self._start("resume" if runtime.thread(runtime.top).history else "startup")
        hooks.before_step.append(self._before_step)
        hooks.before_summary.append(self._before_summary)
        hooks.after_summary.append(self._after_summary)
        hooks.closing.append(self._end)
        self._hub.turns.at_end.append(self._turn_ends)
        kinds = ("permission_prompt", "elicitation_dialog", "idle_prompt")
        if self._runner.matching("Notification", *kinds) and not runtime.options.unattended:
            await self._announce_waits()

    def _start(self, source: str) -> None:
        self._starting = self._runtime.spawn(
            self._runner.inform("SessionStart", source, self._runtime.top, source=source)
        )

    async def _before_step(self, agent: Agent) -> None:
        if self._starting and not agent.is_lane:
            said, self._starting = await asyncio.shield(self._starting), None
            for text in said.context:
                self._runtime.tell(agent.id, "context", text)

    async def _before_summary(self, agent: Agent, focus: str | None) -> None:
        if focus is None:  # the request would not fit without it, so no hook can prevent it
            await self._runner.inform("PreCompact", "auto", agent, trigger="auto", custom_instructions="")
            return
        hooks = self._runner.matching("PreCompact", "manual")
        said = await self._runner.run(hooks, agent, trigger="manual", custom_instructions=focus)
        if objections := said.blocks + said.halts:
            raise Stop(Outcome("error", f"A hook blocked the summary: {' '.join(objections)}"))

    async def _after_summary(self, agent: Agent, focus: str | None, summary: str) -> None:
        trigger = "auto" if focus is None else "manual"
        await self._runner.inform("PostCompact", trigger, agent, trigger=trigger, compact_summary=summary)
        if not agent.is_lane:
            self._start("compact")

    async def _turn_ends(self, status: Status) -> None:
        stop, top = self._hub.turns.stop, self._runtime.top
        if stop and stop.kind in ("error", "quota") and top.steps:
            error = "billing_error" if stop.kind == "quota" else "unknown"
            await self._runner.inform("StopFailure", error, top, error=error, error_details=stop.reason)

    async def _end(self) -> None:
        reason = "other" if self._runtime.options.unattended else "prompt_input_exit"
        await self._runner.inform("SessionEnd", reason, self._runtime.top, reason=reason)

    async def _announce_waits(self) -> None:
        runtime = self._runtime
        idle: asyncio.Task[None] | None = None
        async for batch in runtime.journal.follow(runtime.journal.seq):
            for event in batch:
                if isinstance(event, ev.Asked):
                    kind = "permission_prompt" if event.kind == "permission" else "elicitation_dialog"
                    runtime.spawn(self._notify(kind, f"Sisyphus needs your answer: {event.title}"))
                elif isinstance(event, ev.TurnStarted | ev.TurnEnded):
                    if idle:
                        idle.cancel()
                    if isinstance(event, ev.TurnEnded):
                        idle = runtime.spawn(self._notify("idle_prompt", "Sisyphus is waiting for you", IDLE_SECONDS))

    async def _notify(self, kind: str, message: str, delay: float = 0) -> None:
        await asyncio.sleep(delay)
        facts = {"notification_type": kind, "title": "Sisyphus", "message": message}
        await self._runner.inform("Notification", kind, self._runtime.top, **facts)
