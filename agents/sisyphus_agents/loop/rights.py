"""The one "may write" value: permissions, the agent's access, the plan lock and the intent gate."""

from sisyphus_agents.catalog.agents import AgentSpec
from sisyphus_agents.loop.agent import Agent
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.data import Data
from sisyphus_agents.protocol.errors import Refusal
from sisyphus_agents.store.journal import Journal


class Lock(Data, frozen=True):
    label: str  # for the header
    advice: str  # for the model


READ_ONLY_MODE = Lock(
    "read-only permissions",
    "The user set permissions to read-only. Describe the change instead; only they can lift this.",
)
_READ_ONLY = Lock("read-only agent", "You are a read-only agent. Report what should change instead.")
_DELEGATES = Lock("delegates", "You change nothing yourself. Hand the work to a writing lane with `subagent`.")
_PLANNING = Lock(
    "plan not approved",
    "Changes are locked until the user approves a plan. Keep reading, then call `submit_plan` if you have not yet. "
    "If no plan is wanted any more, the user can reject it or leave plan mode.",
)
_REJECTED = Lock("plan rejected", "The user rejected the plan. Change nothing, and ask what they want instead.")
_NO_PLAN = Lock(
    "no approved plan",
    "There is no approved plan to carry out. Tell the user to approve one and then run /start-work.",
)
_UNDECLARED = Lock(
    "no intent declared",
    "This turn has no right to change anything yet. If the user asked for a change, call `declare_intent` with "
    "implement, fix, refactor or operate, then repeat the call (both fit in one reply). Otherwise just answer.",
)


class Rights:
    def __init__(self, journal: Journal, top: Agent) -> None:
        self._journal = journal
        self.top = top
        self.intent = self.mode = ""
        self.granted = False  # by a writing intent, an approved plan or the user's word to a writing lane
        self.steered = False  # the user has spoken since the intent was declared
        self.rejected = False

    def start_turn(self) -> None:
        plan = self._journal.state.plan
        self.intent = self.mode = ""
        self.granted = bool(self.top.spec.needs_plan and plan and plan.open_steps)
        self.steered = self.rejected = False
        self.publish()

    def grant(self) -> None:
        self.granted, self.rejected = True, False
        self.publish()

    def hear_user(self) -> None:
        self.steered, self.rejected = True, False
        self.publish()

    def lock(self, agent: Agent, *, through_lane: bool = False) -> Lock | None:
        """Why the agent may not write now, by itself or through a lane."""
        if agent.spec.access == "read-only":
            return _READ_ONLY
        if agent.spec.access == "delegate" and not through_lane:
            return self.lock(agent, through_lane=True) or _DELEGATES
        return self.lock(agent.parent, through_lane=True) if agent.parent else self._session_lock(agent.spec)

    def require_no_planning(self) -> None:
        """For what the program writes at the user's command."""
        if (plan := self._journal.state.plan) and plan.locks:
            raise Refusal("Changes are locked while a plan is being made. Approve or reject it, or leave plan mode.")

    def publish(self) -> None:
        lock, now = self.lock(self.top, through_lane=True), self._journal.state.rights
        value = (lock is None, lock.label if lock else "", self.intent, self.mode)
        if not now or value != (now.may_write, now.reason, now.intent, now.mode):
            self._journal.emit(ev.RightsChanged(*value))

    def _session_lock(self, preset: AgentSpec) -> Lock | None:
        state = self._journal.state
        if state.configured and state.configured.permissions == "read-only":
            return READ_ONLY_MODE
        if state.plan and state.plan.locks:
            return _PLANNING
        if self.rejected:
            return _REJECTED
        if self.granted:
            return None
        if preset.needs_plan:
            return _NO_PLAN
        if preset.intent_gate and self.intent:
            return Lock(
                f"intent is {self.intent}",
                f"The declared intent is `{self.intent}`, so this turn changes nothing. Answer, and offer the change. "
                "If the user did ask for it, `declare_intent` again asks them to confirm.",
            )
        return _UNDECLARED if preset.intent_gate else None
