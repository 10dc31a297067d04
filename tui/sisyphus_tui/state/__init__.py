"""A pure fold from a session's events to what is shown."""

from sisyphus_tui.state.lanes import LaneView
from sisyphus_tui.state.spend import Spend
from sisyphus_tui.state.transcript import Transcript
from sisyphus_tui.state.view import Activity, View

__all__ = ["Activity", "LaneView", "Spend", "Transcript", "View"]
