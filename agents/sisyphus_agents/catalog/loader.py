"""Reads the catalog's folders in order, each overriding those before it. A faulty file costs only itself."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sisyphus_agents.catalog.agent_files import agent_name, claude_agent, is_note, own_agent, references, unknown
from sisyphus_agents.catalog.agents import AgentSpec
from sisyphus_agents.catalog.documents import Document, markdown_files
from sisyphus_agents.catalog.prompts import DATA, passage_names
from sisyphus_agents.catalog.skills import MarkdownCommand, Skill, read_command, read_skill
from sisyphus_agents.config.layers import Config, model_problem
from sisyphus_agents.config.places import claude_home
from sisyphus_agents.protocol.errors import UsageError
from sisyphus_agents.protocol.slash import BUILT_IN
from sisyphus_agents.protocol.text import encodable, printable


class Loader:
    def __init__(self, config: Config) -> None:
        self._config = config
        self.agents: dict[str, AgentSpec] = {}
        self.shipped: dict[str, AgentSpec] = {}
        self.skills: dict[str, Skill] = {}
        self.commands: dict[str, MarkdownCommand] = {}
        self.problems: list[str] = []
        self.faults: dict[str, str] = {}  # by agent
        self._sources: dict[str, Document] = {}

    def load_all(self) -> None:
        places, home = self._config.places, Path.home()
        self._load(DATA)
        self.shipped = dict(self.agents)
        folders = [home / ".agents", claude_home(), places.config]
        if self._config.trusted:
            folders += [places.root / ".agents", places.root / ".claude", places.project_config]
        for folder in {os.path.realpath(folder): folder for folder in folders}.values():
            self._load(folder)
        for name, document in self._sources.items():
            with self._reporting(name):
                self._check_names(self.agents[name], document)
        self.agents = {
            name: agent for name, agent in self.agents.items() if name in self.shipped or name not in self.faults
        }

    def _load(self, folder: Path) -> None:
        waiting: dict[str, Document] = {}
        for path in markdown_files(folder / "agents"):
            with self._reporting(path.stem.lower()):
                document = Document.read(path)
                # Claude Code passes over notes that lie among its agents.
                is_theirs = folder.name == ".claude" or folder == claude_home()
                if not (is_note(document) and (is_theirs or path.stem.lower() == "readme")):
                    waiting[agent_name(document)] = document
        while waiting:
            self._add_agent(next(iter(waiting)), waiting)
        for path in markdown_files(folder / "skills", stop_at="skill.md"):
            if path.name.lower() == "skill.md":
                with self._reporting():
                    skill = read_skill(path)
                    self.skills[skill.name] = skill
                    if folder != DATA:
                        self._add_command(skill.command)
        for path in markdown_files(folder / "commands"):
            with self._reporting():
                self._add_command(read_command(path, folder / "commands"))

    def _add_command(self, command: MarkdownCommand) -> None:
        if (older := self.commands.get(command.name)) and older.path.is_relative_to(DATA):
            self.commands[BUILT_IN + older.name] = older
        self.commands[command.name] = command

    def _add_agent(self, name: str, waiting: dict[str, Document]) -> None:
        """Loads what it refers to first. An agent that extends its own name gets the one from an earlier folder."""
        document = waiting.pop(name)
        if document.fence == "---" and (ours := self.shipped.get(name)) and _program_relies_on(ours):
            self.problems.append(f"{document.path} is not used: the program's own {name} has that name. Rename it.")
            return
        with self._reporting(name):
            if document.fence == "---":
                agent = claude_agent(document, self.shipped)
            else:
                for other in references(document):
                    if other in waiting:
                        self._add_agent(other, waiting)
                agent = own_agent(document, self.agents, self.shipped)
            if agent.model and (problem := model_problem(self._config.settings, agent.model)):
                raise document.fault("model", f"model: {problem}")
            if wrong := [one for one in agent.include if one not in passage_names()]:
                raise document.fault("include", f"include: {unknown('passage', wrong[0], passage_names())}")
            self.agents[name], self._sources[name] = agent, document
            self.faults.pop(name, None)

    def _check_names(self, agent: AgentSpec, document: Document) -> None:
        for key, what, named, fitting in (
            ("lanes", "lane", agent.lanes or (), [name for name, one in self.agents.items() if one.is_lane]),
            ("hands_over", "preset", [agent.hands_over], [name for name, one in self.agents.items() if one.is_preset]),
        ):
            # One that has a faulty file, or was given another role, is merely out of reach.
            if wrong := [one for one in named if one and one not in self.agents and one not in self.faults]:
                raise document.fault(key, f"{key}: {unknown(what, wrong[0], fitting)}")

    @contextmanager
    def _reporting(self, agent: str = "") -> Iterator[None]:
        try:
            yield
        except UsageError as error:
            self.problems.append(printable(encodable(str(error))))
            if agent:
                self.faults[agent] = self.problems[-1]


def _program_relies_on(agent: AgentSpec) -> bool:
    """Claude Code's format can only describe a plain lane, so it cannot stand in for one of these."""
    return agent.role != "lane" or agent.allows("submit_review")
