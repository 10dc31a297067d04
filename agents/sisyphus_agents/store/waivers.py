"""What the user has waived in a session, and what the reviewer has excused: a fold of its events."""

from dataclasses import dataclass, field

from sisyphus_agents.protocol import events as ev


@dataclass
class Waivers:
    findings: set[str] = field(default_factory=set)  # by id
    tests: set[str] = field(default_factory=set)  # that were failing before the change, by name
    checks: dict[str, str] = field(default_factory=dict)  # the signature of each one's accepted failure
    excuses: dict[str, str] = field(default_factory=dict)  # the user's words, by the id of a finding

    def apply(self, event: ev.Event) -> None:
        match event:
            case ev.Waived(what="finding"):
                self.findings.update(event.ids)
            case ev.Waived(what="test"):
                self.tests.update(event.ids)
            case ev.Waived(what="check"):
                self.checks |= dict.fromkeys(event.ids, event.signature)
            case ev.WaiversLapsed():
                self.tests.difference_update(event.tests)
            case ev.Excused():
                self.excuses[event.finding] = event.quote
            case ev.EvidenceChanged():
                # Older logs have no event for either, and say it only in the findings themselves.
                findings = event.evidence.findings
                self.findings.update(finding.id for finding in findings if finding.waived)
                self.excuses |= {finding.id: finding.quote for finding in findings if finding.excused}

    def as_events(self) -> list[ev.Event]:
        """Return the events that carry all of this into another session."""
        events: list[ev.Event] = []
        if self.findings:
            events.append(ev.Waived("finding", tuple(sorted(self.findings))))
        if self.tests:
            events.append(ev.Waived("test", tuple(sorted(self.tests))))
        events += [ev.Waived("check", (check,), signature) for check, signature in self.checks.items()]
        events += [ev.Excused(finding, quote) for finding, quote in self.excuses.items()]
        return events
