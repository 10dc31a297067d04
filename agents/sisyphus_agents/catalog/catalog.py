"""Gathers the agents, categories, skills and commands of one session, and assembles prompts from them."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from sisyphus_agents.catalog.agent_files import shipped_tools
from sisyphus_agents.catalog.agents import AgentSpec, Translation
from sisyphus_agents.catalog.loader import Loader
from sisyphus_agents.catalog.prompts import DATA, Situation, family, lane_list, passage, skill_list
from sisyphus_agents.catalog.skills import MarkdownCommand, Skill
from sisyphus_agents.config.files import read_toml
from sisyphus_agents.config.layers import Config
from sisyphus_agents.config.schema import Settings
from sisyphus_agents.protocol.data import Data
from sisyphus_agents.protocol.errors import UsageError
from sisyphus_agents.protocol.records import Choice, Effort
from sisyphus_agents.protocol.text import headline


class Category(Data, frozen=True):
    name: str
    description: str = ""
    prompt: str = ""
    effort: Effort | None = None


@dataclass
class Catalog:
    agents: dict[str, AgentSpec]
    categories: dict[str, Category]
    skills: dict[str, Skill]
    commands: dict[str, MarkdownCommand]
    problems: list[str]
    _faults: dict[str, str] = field(repr=False)  # by the agent that the faulty file would have defined
    _names: frozenset[str] = field(repr=False)  # the tools and lanes that shipped text can name

    @classmethod
    def load(cls, config: Config) -> "Catalog":
        loader = Loader(config)
        loader.load_all()
        names = shipped_tools(loader.shipped) | {name for name, agent in loader.shipped.items() if agent.is_lane}
        return cls(
            loader.agents,
            _categories(config.settings),
            loader.skills,
            loader.commands,
            loader.problems,
            loader.faults,
            frozenset(names),
        )

    def preset(self, name: str) -> AgentSpec:
        key = name.strip().lower()
        if key in self._faults:
            raise UsageError(self._faults[key])
        if key not in self.agents or not self.agents[key].is_preset:
            known = ", ".join(choice.name for choice in self.presets())
            raise UsageError(f"No preset is called {name!r}. Use one of {known}.")
        return self.agents[key]

    def presets(self) -> list[Choice]:
        """The default first, each with its title and description in the user's language."""
        usable = [agent for agent in self.agents.values() if agent.is_preset and agent.name not in self._faults]
        usable.sort(key=lambda agent: (agent.name != Settings.model_fields["preset"].default, agent.name))
        return [Choice(agent.name, _label(agent)) for agent in usable]

    def system_prompt(
        self,
        agent: AgentSpec,
        *,
        model: str,
        tools: Sequence[str],
        lanes: Sequence[AgentSpec],
        categories: bool,
        as_lane: bool,
        category: str = "",
    ) -> str:
        """Join an agent's own prompt, its passages, and the lists of its lanes, categories and skills.

        The same arguments give the same bytes, so that a provider's cache holds.
        """
        if "subagent" not in tools and "workflow" not in tools:  # it cannot delegate
            lanes = ()
            categories = False
        present = {*tools, *(lane.name for lane in lanes), *_facts(agent, tools, lanes, categories, as_lane)}
        fit = Situation(present, self._names - present).fit  # drops what a text says of things that are not present
        parts = [fit(spec.prompt) if spec.shipped else spec.prompt for spec in _lineage(agent)]
        parts += [fit(passage(name)) for name in agent.include]
        if listed := [lane for lane in lanes if lane.listed]:
            parts.append(lane_list(listed))
        if categories:
            parts.append(self._category_list())
        if "skill" in tools:
            parts.append(self._usable_skill_list(present))
        if category:
            parts.append(self.categories[category].prompt)
        if agent.role != "internal":
            parts.append(fit(passage("lane")))
            if agent.variant != "none":
                parts.append(fit(family(model)[agent.variant]))
        return "\n\n".join(filter(None, parts))

    def _category_list(self) -> str:
        lines = [passage("categories").strip()]
        for category in self.categories.values():
            lines.append(f"- {category.name}: {headline(category.description, 200)}".rstrip(": "))
        return "\n".join(lines)

    def _usable_skill_list(self, present: set[str]) -> str:
        skills = [skill for skill in self.skills.values() if skill.listed and present.issuperset(skill.needs)]
        return skill_list(skills) if skills else ""


def _facts(
    agent: AgentSpec, tools: Sequence[str], lanes: Sequence[AgentSpec], categories: bool, as_lane: bool
) -> set[str]:
    """Return the names of the facts that hold for an agent. Shipped prompts have lines that depend on them."""
    facts = {
        "as-lane": as_lane,
        "has-tools": bool(tools),
        "writing-lanes": categories or any(lane.access != "read-only" for lane in lanes),
        "reviews-plans": agent.reviews_plans,
        "continues": agent.continues,
        "foreground-lanes": agent.foreground_lanes,
    }
    return {fact for fact, holds in facts.items() if holds}


def _lineage(agent: AgentSpec) -> list[AgentSpec]:
    return [*_lineage(agent.base), agent] if agent.base else [agent]


def _categories(settings: Settings) -> dict[str, Category]:
    tables = read_toml(DATA / "categories.toml")
    for name, own in settings.categories.items():
        written = {key: getattr(own, key) for key in own.model_fields_set & {"description", "prompt", "effort"}}
        tables[name] = tables.get(name, {}) | written
    return {name: Category(name, **table) for name, table in tables.items()}


def _label(agent: AgentSpec) -> str:
    locale = next(filter(None, map(os.environ.get, ("LANGUAGE", "LC_ALL", "LC_MESSAGES", "LANG"))), "")
    local = agent.translations.get(re.split(r"[^a-z]", locale.lower())[0], Translation())
    return headline(" · ".join(filter(None, (local.title or agent.title, local.description or agent.description))), 200)
