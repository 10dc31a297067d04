"""An event as a line of progress, where it deserves one."""

from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.attempts import ranking_text
from sisyphus_agents.protocol.records import MAIN, Check, Plan
from sisyphus_agents.protocol.text import headline, printable

_QUIET_SECONDS = 10  # between the first lines about one run of a check
_LONGEST_QUIET_SECONDS = 60


class Progress:
    def __init__(self) -> None:
        self._checks: set[tuple[str, str, float]] = set()
        self._told: dict[tuple[str, str], float] = {}  # by check and stage, the run's age at its last line
        self._plan_stage = ""

    def lines(self, event: ev.Event) -> list[str]:
        agent = getattr(event, "agent", "")
        who = f"{agent}: " if agent not in ("", MAIN) else ""
        return [printable(f"{who}{line}") for line in self._describe(event)]

    def _describe(self, event: ev.Event) -> list[str]:
        """Return an event's lines. Of plans and checks, only what has not been told before is told."""
        match event:
            case ev.PlanChanged():
                return self._new_stage(event.plan)
            case ev.EvidenceChanged():
                return self._newly_ended(event.evidence.checks)
            case ev.CheckProgress():
                return self._still_running(event)
        return _lines_of(event)

    def _new_stage(self, plan: Plan) -> list[str]:
        if plan.stage == self._plan_stage:
            return []
        self._plan_stage = plan.stage
        steps = plan.steps if plan.stage == "awaiting" else ()
        return [f"plan: {plan.stage}", *(f"  {step.id}. {step.title}" for step in steps)]

    def _newly_ended(self, checks: tuple[Check, ...]) -> list[str]:
        lines = []
        for check in checks:
            result = (check.name, check.summary, check.seconds)
            if check.state not in ("queued", "running") and result not in self._checks:
                self._checks.add(result)
                lines.append(f"check {check.name}: {', '.join(filter(None, [check.state, check.summary]))}")
        return lines

    def _still_running(self, event: ev.CheckProgress) -> list[str]:
        """Tell of a run when it begins, and then ever more rarely, so that a long one does not flood a log."""
        run = (event.name, event.stage)
        title = f"running {event.name} {event.stage}".strip()
        told = self._told.get(run)
        if told is None or event.seconds < told:
            self._told[run] = event.seconds
            return [title]
        quiet = min(max(_QUIET_SECONDS, told / 2), _LONGEST_QUIET_SECONDS)
        if event.seconds < told + quiet:
            return []
        self._told[run] = event.seconds
        at_test = f", at {headline(event.test, 120)}" if event.test else ""
        return [f"{title}: {event.seconds:.0f} s{at_test}"]


def _lines_of(event: ev.Event) -> list[str]:
    """Return the lines of an event that needs no knowledge of earlier ones. Most events have none."""
    match event:
        case ev.ToolStarted():
            return [f"▸ {event.name} {headline(event.summary, 100)}"]
        case ev.ToolFinished(ok=False):
            return [f"✗ {headline(event.text, 200)}"]
        case ev.LaneStarted():
            return [f"● {event.id} started on {event.model}"]
        case ev.LaneChanged() if event.state not in ("queued", "running", "waiting"):
            return [_with_reason(f"● {event.id} {event.state}", event.reason)]
        case ev.Retrying():
            return [f"retry {event.attempt} of {event.of} in {event.delay:.0f} s: {event.reason}"]
        case ev.RoundStarted():
            return [f"round {event.round} of at most {event.cap}: {event.reason}"]
        case ev.AttemptsRanked():
            return ranking_text(event).split("\n")
        case ev.Compacted():
            return ["the history was compacted"]
        case ev.Notice():
            return [event.text if event.level == "info" else f"{event.level}: {event.text}"]
        case ev.TurnEnded():
            warnings = [f"warning: the answer cites {place}, which does not exist" for place in event.bad_citations]
            return [*warnings, _with_reason(event.status, event.reason)]
    return []


def _with_reason(outcome: str, reason: str) -> str:
    return f"{outcome}: {reason}" if reason else outcome
