"""The one "may write" value: permissions, the agent's access, the plan lock and the intent gate."""

from msgspec.structs import replace

from sisyphus_agents.catalog.agents import AgentSpec
from sisyphus_agents.loop.agent import Agent
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.data import Data
from sisyphus_agents.protocol.errors import Refusal
from sisyphus_agents.store.journal import Journal


class WriteLock(Data, frozen=True):
    label: str  # for the header
    advice: str  # for the model


READ_ONLY_MODE = WriteLock(
    "read-only permissions",
    "The user set permissions to read-only. Describe the change instead; only they can lift this.",
)
_READ_ONLY = WriteLock("read-only agent", "You are a read-only agent. Report what should change instead.")
_DELEGATES = WriteLock("delegates", "You change nothing yourself. Hand the work to a writing lane with `subagent`.")
_PLANNING = WriteLock(
    "plan not approved",
    "Changes are locked until the user approves a plan. Keep reading, then call `submit_plan` if you have not yet. "
    "If no plan is wanted any more, the user can reject it or leave plan mode.",
)
_REJECTED = WriteLock("plan rejected", "The user rejected the plan. Change nothing, and ask what they want instead.")
_NO_PLAN = WriteLock(
    "no approved plan",
    "There is no approved plan to carry out. Tell the user to approve one and then run /start-work.",
)
_UNDECLARED = WriteLock(
    "the agent has not taken on a change yet",
    "This turn has no right to change anything yet. If the user asked for a change, call `declare_intent` with "
    "implement, fix, refactor or operate, then repeat the call (both fit in one reply). Otherwise just answer.",
)


class TurnRights(Data, frozen=True):
    """What the current turn has earned."""

    intent: str = ""
    granted: bool = False  # by a writing intent, an approved plan or the user's word to a writing lane
    steered: bool = False  # the user has spoken since the intent was declared
    rejected: bool = False  # the user rejected a plan, and has said nothing since


class Rights:
    """`now` changes only through the five transitions below, each of which also shows the result."""

    def __init__(self, journal: Journal, top: Agent) -> None:
        self._journal = journal
        self._top = top
        self._now = TurnRights()

    @property
    def now(self) -> TurnRights:
        return self._now

    def turn_started(self, *, granted: bool = False) -> None:
        plan = self._journal.state.plan
        carries_out_plan = bool(self._top.spec.needs_plan and plan and plan.open_steps)
        self._become(TurnRights(granted=granted or carries_out_plan))

    def user_spoke(self, *, grants: bool = False) -> None:
        self._become(replace(self._now, granted=self._now.granted or grants, steered=True, rejected=False))

    def intent_declared(self, intent: str, *, writes: bool) -> None:
        # A message that the agent has not read yet comes after this declaration.
        steered = self._journal.state.threads[self._top.id].is_addressed
        self._become(replace(self._now, intent=intent, granted=writes, steered=steered))

    def plan_approved(self) -> None:
        self._become(replace(self._now, granted=True, rejected=False))

    def plan_rejected(self) -> None:
        self._become(replace(self._now, rejected=True))

    def lock(self, agent: Agent, *, through_lane: bool = False) -> WriteLock | None:
        """Why the agent may not write now, by itself or through a lane."""
        if agent.spec.access == "read-only":
            return _READ_ONLY
        if agent.spec.access == "delegate" and not (through_lane or agent.is_guest):  # a guest has no lanes
            return self.lock(agent, through_lane=True) or _DELEGATES
        return self.lock(agent.parent, through_lane=True) if agent.parent else self._session_lock(agent.spec)

    def require_no_planning(self) -> None:
        """For what the program writes at the user's command."""
        if (plan := self._journal.state.plan) and plan.locks:
            raise Refusal("Changes are locked while a plan is being made. Approve or reject it, or leave plan mode.")

    def publish(self) -> None:
        """Also due when the plan, the permissions or the preset change, since the lock depends on them."""
        lock = self.lock(self._top, through_lane=True)
        shown = self._journal.state.rights
        value = (lock is None, lock.label if lock else "", self._now.intent)
        if not shown or value != (shown.may_write, shown.reason, shown.intent):
            self._journal.emit(ev.RightsChanged(*value))

    def _become(self, rights: TurnRights) -> None:
        self._now = rights
        self.publish()

    def _session_lock(self, preset: AgentSpec) -> WriteLock | None:
        """Return why nobody in the session may change files now, or None if changes are allowed."""
        state = self._journal.state
        if state.configured and state.configured.permissions == "read-only":
            return READ_ONLY_MODE
        if state.plan and state.plan.locks:
            return _PLANNING
        if self._now.rejected:
            return _REJECTED
        if self._now.granted:
            return None
        if preset.needs_plan:
            return _NO_PLAN
        if self._top.is_guest:  # it lacks the tool with which to declare an intent
            return None
        if preset.intent_gate and self._now.intent:
            return WriteLock(
                f"asked only to {self._now.intent}",
                f"The declared intent is `{self._now.intent}`, so this turn changes nothing. "
                "Answer, and offer the change. If the user did ask for it, "
                "`declare_intent` again asks them to confirm.",
            )
        return _UNDECLARED if preset.intent_gate else None
