"""How a lane is named and steered, in its panel and in its full view alike."""

from textual.binding import BindingType

from sisyphus_agents.protocol.commands import CancelLane, ContinueLane, Prompt
from sisyphus_agents.protocol.records import LaneState
from sisyphus_agents.protocol.text import headline
from sisyphus_tui.app.desk import Desk
from sisyphus_tui.app.drawing.lines import Span, Spans
from sisyphus_tui.app.keys import key
from sisyphus_tui.app.words import duration, money
from sisyphus_tui.state import Lane

STATES: dict[LaneState, tuple[str, str]] = {
    "waiting": ("◆", "warning"),
    "running": ("●", "secondary"),
    "queued": ("○", "muted"),
    "interrupted": ("■", "warning"),
    "failed": ("✗", "error"),
    "finished": ("✓", "success"),
    "cancelled": ("⊘", "muted"),
}
LANE_KEYS: list[BindingType] = [
    key("lanes.message", "m", "steer('message')", "message", "Send the lane a message"),
    key("lanes.continue", "c", "steer('continue')", "continue", "Continue a lane that has ended"),
    key("lanes.cancel", "x", "steer('cancel')", "cancel", "Cancel the lane"),
]


def lane_heading(lane: Lane) -> Spans:
    mark, tone = STATES[lane.state]
    state = "waiting for you" if lane.state == "waiting" else lane.state
    return Span(f"{mark} ", tone), Span(lane.id, "bold" if lane.live else ""), Span(f" {state}", tone)


def lane_figures(lane: Lane, now: float) -> Spans:
    model = headline(lane.model.rpartition("/")[2], 20)
    return (Span(f"{model} {duration(lane.seconds(now)):>5} {money(lane.spend):>5}", "muted"),)


def can_steer(lane: Lane, how: str) -> bool:
    return {"continue": not lane.live, "cancel": lane.live}.get(how, True)


async def steer(desk: Desk, lane: Lane, how: str) -> None:
    if how != "message":
        desk.send(CancelLane(lane.id) if how == "cancel" else ContinueLane(lane.id))
        return
    from sisyphus_tui.app.dialogs.form import Field, Form

    effect = "It reads this at its next step." if lane.live else "It goes on from where it ended, with its history."
    form = Form(f"Message {lane.id}", Field(), intro=effect)
    await desk.ask(form, lambda texts: texts[0] and desk.send(Prompt(texts[0], lane.id)))
