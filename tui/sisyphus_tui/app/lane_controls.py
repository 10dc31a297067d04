"""A lane's heading and keys, in its panel and in its full view alike."""

from textual.binding import BindingType

from sisyphus_agents.protocol.records import LaneState
from sisyphus_agents.protocol.text import headline
from sisyphus_tui.app.drawing.spans import Span, Spans
from sisyphus_tui.app.keys import key
from sisyphus_tui.app.words import duration, money
from sisyphus_tui.state import LaneView
from sisyphus_tui.state.plain_words import role_words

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
    key("lanes.cancel", "x", "steer('cancel')", "stop", "Cancel the lane, or stop the job"),
]


def lane_heading(lane: LaneView, *, with_state: bool = True) -> Spans:
    mark, tone = STATES[lane.state]
    state = "waiting for you" if lane.state == "waiting" else lane.state
    # An id holds its agent's name, and a name for the work does not.
    role = role_words(lane.started.name) or (lane.started.name if lane.started.label else "")
    return (
        Span(f"{mark} ", tone),
        Span(lane.name, "bold" if lane.live else ""),
        Span(f" {state}" if with_state else "", tone),
        Span(f" · {role}" if role else "", "muted italic"),
    )


def lane_figures(lane: LaneView, now: float) -> Spans:
    model = headline(lane.model.rpartition("/")[2], 20)
    if model == lane.started.name:  # the heading has said that
        model = ""
    cost = money(lane.spend) and f"{money(lane.spend):>5}"
    return (Span(" ".join(filter(None, [model, f"{duration(lane.seconds(now)):>5}", cost])), "muted"),)


def can_steer(lane: LaneView, how: str) -> bool:
    return {"continue": not lane.live, "cancel": lane.live}.get(how, True)
