"""Lanes as they are shown, and their order as a tree."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from msgspec import Struct

from sisyphus_agents.protocol.events import LaneChanged, LaneStarted
from sisyphus_agents.protocol.lane_names import shown_name
from sisyphus_agents.protocol.records import LIVE, LaneState
from sisyphus_tui.state.spend import Spend
from sisyphus_tui.state.transcript import Transcript


class LaneView(Struct, eq=False):
    started: LaneStarted  # name, parent, group, task, writes and the rest that never changes
    transcript: Transcript
    spend: Spend
    model: str  # the one that last answered, which may be a fallback
    depth: int = 0
    state: LaneState = "queued"
    reason: str = ""
    report: str = ""
    worked: float = 0.0  # seconds, before `since`
    turn: int = 0  # in which it last worked
    since: float | None = None  # when it last began to work; None while queued or ended

    @property
    def id(self) -> str:
        return self.started.id

    @property
    def name(self) -> str:
        return shown_name(self.started)

    @property
    def live(self) -> bool:
        return self.state in LIVE

    def seconds(self, now: float) -> float:
        return self.worked + (0.0 if self.since is None else max(0.0, now - self.since))

    def change(self, event: LaneChanged) -> None:
        self.worked = self.seconds(event.at)
        self.since = event.at if event.state in ("running", "waiting") else None
        self.state, self.reason, self.report = event.state, event.reason, event.report
        if not self.live:
            self.transcript.rest()


def in_tree_order(lanes: Iterable[LaneView]) -> dict[str, LaneView]:
    """Children follow their parent, and a group stays together where its first lane stands."""
    children: defaultdict[str, defaultdict[str, list[LaneView]]] = defaultdict(lambda: defaultdict(list))
    for lane in lanes:
        children[lane.started.parent if lane.depth else ""][lane.started.group or f"\0{lane.id}"].append(lane)

    def below(parent: str) -> Iterator[LaneView]:
        for group in children[parent].values():
            for lane in group:
                yield lane
                if lane.id in children:
                    yield from below(lane.id)

    return {lane.id: lane for lane in below("")}
