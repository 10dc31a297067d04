"""The examples that a session holds its changes to: a fold of its events."""

from dataclasses import dataclass, field

from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.examples import DroppedExample, Example


@dataclass
class Examples:
    kept: dict[str, Example] = field(default_factory=dict)  # by id, the oldest first
    dropped: dict[str, DroppedExample] = field(default_factory=dict)

    def without_losses(self, offered: ev.ExamplesJudged) -> ev.ExamplesJudged:
        """Return what became of new examples, but for those that only repeat a kept one, which must stay kept."""
        dropped = tuple(example for example in offered.dropped if example.id not in self.kept)
        return ev.ExamplesJudged(offered.kept, dropped)

    def apply(self, event: ev.ExamplesJudged) -> None:
        for dropped in event.dropped:
            self.kept.pop(dropped.id, None)
            self.dropped[dropped.id] = dropped
        for example in event.kept:
            self.dropped.pop(example.id, None)
            self.kept.pop(example.id, None)  # one that is given again counts as new
            self.kept[example.id] = example
