"""What the debug log is told of an event: names, counts and states, and never what anyone wrote or read."""

import logging

from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.data import snake_case
from sisyphus_agents.protocol.text import headline

_log = logging.getLogger(__name__)
_FIELDS: dict[type[ev.Event], tuple[str, ...]] = {
    ev.Configured: ("preset", "model", "permissions", "sandbox"),
    ev.RightsChanged: ("may_write", "reason"),
    ev.Notice: ("agent", "level"),
    ev.TurnStarted: ("turn",),
    ev.RoundStarted: ("round", "cap"),
    ev.TurnEnded: ("status",),
    ev.MessageQueued: ("agent", "id", "source"),
    ev.MessageDelivered: ("agent", "id"),
    ev.Requesting: ("agent", "model"),
    ev.Retrying: ("agent", "attempt", "of", "delay"),
    ev.Charged: ("agent", "model", "usage", "cost"),
    ev.Replied: ("agent", "model", "usage", "cost"),
    ev.ToolStarted: ("agent", "call_id", "name"),
    ev.ToolFinished: ("agent", "call_id", "ok"),
    ev.Compacted: ("agent", "pruned", "dropped", "clipped", "withheld"),
    ev.LaneStarted: ("id", "parent", "model", "writes", "isolated"),
    ev.LaneChanged: ("id", "state"),
    ev.Asked: ("id", "agent", "kind"),
    ev.Answered: ("id", "choice"),
}


def note(event: ev.Event) -> None:
    if _log.isEnabledFor(logging.DEBUG) and (facts := _facts(event)):
        told = " ".join(f"{name}={headline(str(value))}" for name, value in facts.items())
        _log.debug("%s %s", snake_case(type(event).__name__), told)


def _facts(event: ev.Event) -> dict[str, object]:
    match event:
        case ev.PlanChanged(plan):
            return {"stage": plan.stage, "revision": plan.revision, "open": len(plan.open_steps)}
        case ev.EvidenceChanged(evidence):
            return {"checks": ",".join(one.state for one in evidence.checks), "findings": len(evidence.findings)}
    return {name: getattr(event, name) for name in _FIELDS.get(type(event), ())}
