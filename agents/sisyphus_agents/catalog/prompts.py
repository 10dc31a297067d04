"""Fits shipped prompt text to what an agent really has, and writes the lists that go in a prompt."""

import re
from collections.abc import Iterable, Sequence, Set
from functools import cache
from pathlib import Path

from sisyphus_agents.catalog.agents import AgentSpec
from sisyphus_agents.catalog.skills import Skill
from sisyphus_agents.config.files import read_text, read_toml
from sisyphus_agents.protocol.data import Data
from sisyphus_agents.protocol.text import count, headline

DATA = Path(__file__).with_name("data")
SKILL_LIST_BYTES = 6_000
_CONDITION = re.compile(r"\[if ([^\]]+)\] ")
_QUOTED = re.compile(r"`([\w-]+)`")


class Situation(Data, frozen=True):
    present: Set[str]  # tools, lanes and facts such as "as-lane"
    absent: Set[str]  # tools and lanes that exist, but not for this agent

    def fit(self, text: str) -> str:
        """Drops each line that names an absent thing in backticks, or whose `[if a !b]` does not hold.

        A heading takes its section with it, and goes when nothing is left under it.
        """
        sections = []
        for section in re.split(r"^(?=# )", text, flags=re.MULTILINE):
            lines = section.splitlines()
            kept = [_CONDITION.sub("", line) for line in lines if self._holds(line)]
            if not section.startswith("# ") or (self._holds(lines[0]) and any(kept[1:])):
                sections.append(re.sub(r"\n{3,}", "\n\n", "\n".join(kept)).strip())
        return "\n\n".join(filter(None, sections))

    def _holds(self, line: str) -> bool:
        terms = " ".join(_CONDITION.findall(line)).split()
        met = all((term.lstrip("!") in self.present) != term.startswith("!") for term in terms)
        return met and self.absent.isdisjoint(_QUOTED.findall(line))


@cache
def passage_names() -> tuple[str, ...]:
    return tuple(sorted(path.stem for path in (DATA / "passages").glob("*.md")))


@cache
def passage(name: str) -> str:
    return read_text(DATA / "passages" / f"{name}.md")


@cache
def family(model: str) -> dict[str, str]:
    """The `notes` and `persona` for a PROVIDER/MODEL, by the model's own name: a host serves many families."""
    name = model.partition("/")[2].lower()
    families: Iterable[dict[str, str]] = read_toml(DATA / "families.toml").values()
    return next(one for one in families if re.search(one["match"], name))


def lane_list(lanes: Sequence[AgentSpec]) -> str:
    def entry(lane: AgentSpec) -> str:
        traits = ", ".join(filter(None, ("read-only" if lane.access == "read-only" else "writes", lane.cost)))
        when = f" Use when {'; '.join(lane.triggers)}." if lane.triggers else ""
        return f"- `{lane.name}` ({traits}): {headline(lane.description, 600)}{when}"

    return "\n".join(["# Lanes", *map(entry, lanes)])


def skill_list(skills: Sequence[Skill]) -> str:
    """With many skills the descriptions shrink, then go, and last of all the list is cut."""
    heading = "# Skills\nWhen one fits the task, load it with `skill` before you start.\n"
    for width in (400, 200, 100, 50):
        entries = "\n".join(f"- {skill.name}: {headline(skill.description, width)}" for skill in skills)
        if len(entries.encode()) <= SKILL_LIST_BYTES:
            return heading + entries
    room, names = SKILL_LIST_BYTES, list[str]()
    for skill in skills:
        if (room := room - len(skill.name.encode()) - 2) < 0:
            return f"{heading}{', '.join(names)}, and {count(len(skills) - len(names), 'other')}."
        names.append(skill.name)
    return heading + ", ".join(names)
