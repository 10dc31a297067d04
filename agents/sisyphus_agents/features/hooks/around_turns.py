"""The hooks around an agent's work: UserPromptSubmit, SubagentStart, Stop and SubagentStop."""

from sisyphus_agents.features.hooks.changes import as_agents_change
from sisyphus_agents.features.hooks.runner import Runner
from sisyphus_agents.loop.agent import Agent, Outcome, Stop
from sisyphus_agents.orchestration.hub import Hub
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.text import headline


class AroundTurns:
    def __init__(self, hub: Hub, runner: Runner) -> None:
        self._hub, self._runtime, self._runner = hub, hub.runtime, runner
        self._greeted: set[str] = set()
        self._vetted: set[int] = set()

    async def start(self) -> None:
        # Last of all, so that no message comes in unseen while another feature holds the step.
        self._runtime.hooks.before_step.append(self._before_step)

    async def before_rest(self, agent: Agent) -> None:
        """Ask the Stop hooks before an agent comes to rest, and send it back to work if one objects."""
        runtime, thread = self._runtime, self._runtime.thread(agent)
        hooks = self._runner.matching("SubagentStop" if agent.is_lane else "Stop", agent.spec.name)
        goes_on = thread.has_mail or self._hub.lanes.running(agent.id)
        if not hooks or goes_on or agent.spec.role == "internal" or self._stopped(agent):
            return
        sent_back = self._hub.rounds.taken("hook", agent.id)
        wrote = agent.workspace.ledger.touched(agent.id)
        async with as_agents_change(agent, bool(wrote)) as notes:
            said = await self._runner.run(
                hooks, agent, stop_hook_active=sent_back > 0, last_assistant_message=thread.last_text
            )
        for text in notes + said.context:
            runtime.tell(agent.id, "context", text)
        if not said.blocks or said.halts or self._stopped(agent):
            return
        reason = "\n".join(said.blocks)
        if not self._hub.rounds.take("hook", agent.id):
            news = f"A hook still objects after {sent_back} more rounds, and is overruled: {headline(reason, 200)}"
            runtime.emit(ev.Notice(news, "warning", agent.id))
        else:
            message = f"The user's hook says that you are not done:\n{reason}"
            runtime.tell(agent.id, "program", message, f"Sent back by a hook: {headline(reason)}")

    def _stopped(self, agent: Agent) -> bool:
        return bool(agent.halted or self._hub.turns.stop)

    async def _before_step(self, agent: Agent) -> None:
        if agent.is_lane and agent.spec.role != "internal" and agent.id not in self._greeted:
            self._greeted.add(agent.id)
            for text in (await self._runner.inform("SubagentStart", agent.spec.name, agent)).context:
                self._runtime.tell(agent.id, "context", text)
        await self._vet_prompts(agent)

    async def _vet_prompts(self, agent: Agent) -> None:
        """Put the user's new messages before their hooks. Raises Stop if that leaves nothing to ask the model."""
        thread = self._runtime.thread(agent)
        hooks = self._runner.matching("UserPromptSubmit")
        why_dropped = ""
        while hooks and (message := self._next_unvetted(agent)):
            said = await self._runner.run(hooks, agent, prompt=message.text)
            self._vetted.add(message.id)
            if message.id not in thread.inbox:  # the user took it back meanwhile
                why_dropped = why_dropped or "The message was taken back."
            elif objections := said.blocks + said.halts:
                why_dropped = f"A hook blocked your message: {' '.join(objections)}"
                self._withdraw(agent, message, why_dropped)
            else:
                for text in said.context:
                    self._runtime.tell(agent.id, "context", text)
        if why_dropped and not thread.has_mail:
            if not agent.steps:
                raise Stop(Outcome("error", why_dropped))
            if thread.history[-1].role == "assistant":
                raise Stop(Outcome("done"))

    def _next_unvetted(self, agent: Agent) -> ev.MessageQueued | None:
        inbox = self._runtime.thread(agent).inbox.values()
        return next((message for message in inbox if message.source == "user" and message.id not in self._vetted), None)

    def _withdraw(self, agent: Agent, message: ev.MessageQueued, reason: str) -> None:
        self._runtime.emit(ev.MessageWithdrawn(agent.id, message.id))
        if agent.steps or self._runtime.thread(agent).has_mail:  # else it is the reason that the turn ends with
            self._runtime.emit(ev.Notice(reason, "warning", agent.id))
