"""Decides when the user is needed."""

from sisyphus_tui.state import View

LONG_TURN_SECONDS = 20


class Bell:
    def __init__(self) -> None:
        self._needs: set[tuple[str, int]] = set()
        self._turn_since: float | None = None

    def is_due(self, view: View, now: float, watched: bool) -> bool:
        """Once for each new ask or plan, and at the end of a turn that was long or that nobody watched."""
        needs = {("ask", id) for id in view.asks}
        if view.plan and view.plan.stage == "awaiting":
            needs.add(("plan", 0))
        since, self._turn_since = self._turn_since, view.turn_since
        ended = since is not None and not view.running and (not watched or now - since > LONG_TURN_SECONDS)
        fresh, self._needs = needs - self._needs, needs
        return bool(fresh) or ended
