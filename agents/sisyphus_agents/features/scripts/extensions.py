"""The tools and agents that an agent has defined: live ones in the session's log, saved ones in the user's folder."""

import json
import re
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

import tomli_w
from pydantic import Field, ValidationError

from sisyphus_agents.catalog.agent_files import own_agent, unknown
from sisyphus_agents.catalog.agents import AgentSpec
from sisyphus_agents.catalog.documents import Document
from sisyphus_agents.catalog.prompts import DATA, passage_names
from sisyphus_agents.config.files import faults, read_toml
from sisyphus_agents.config.schema import Table
from sisyphus_agents.loop.runtime import Runtime
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.errors import Refusal, UsageError

NAME = re.compile(r"[a-z][a-z0-9_-]{0,63}")
_KEY = "extend/"


class OwnTool(Table):
    description: str
    code: str
    parameters: str = "{}"  # as JSON, since a schema may hold null and TOML cannot

    def as_file(self) -> str:
        return tomli_w.dumps(self.model_dump(), multiline_strings=True)


class OwnAgent(Table):
    head: str  # the front matter of its file
    prompt: str

    def as_file(self) -> str:
        return f"+++\n{self.head}+++\n{self.prompt}\n"


class Live(Table):
    made: OwnTool | OwnAgent = Field(union_mode="left_to_right")
    stopped: bool = False


class Extensions:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime, self._agents = runtime, runtime.catalog.agents
        self._folder = runtime.config.places.config

    def restore(self) -> None:
        for name, live in self.live().items():
            try:
                self._enrol(name, live)
            except UsageError as error:
                self._runtime.catalog.problems.append(f"The agent {name}, defined in this session, is lost: {error}")

    def live(self) -> dict[str, Live]:
        kept = self._runtime.state.remembered.items()
        return {key.removeprefix(_KEY): Live(**json.loads(text)) for key, text in kept if key.startswith(_KEY) and text}

    def keep(self, name: str, live: Live | None) -> None:
        self._agents.pop(name, None)
        if live:
            self._enrol(name, live)
        self._runtime.emit(ev.Remembered(_KEY + name, live.model_dump_json() if live else ""))

    def path(self, name: str, *, tool: bool) -> Path:
        return self._folder / (f"tools/{name}.toml" if tool else f"agents/{name}.md")

    def files(self, name: str) -> list[Path]:
        return [path for tool in (True, False) if (path := self.path(name, tool=tool)).is_file()]

    def saved_tools(self) -> list[str]:
        return sorted(path.stem for path in (self._folder / "tools").glob("*.toml") if NAME.fullmatch(path.stem))

    def find(self, name: str) -> Live | None:
        """A live definition, else a saved tool. A saved agent is in the catalog like any other."""
        if live := self.live().get(name):
            return live
        if not (path := self.path(name, tool=True)).is_file():
            return None
        try:
            tool = OwnTool.model_validate(read_toml(path))
            if not isinstance(json.loads(tool.parameters), dict):
                raise ValueError("it must be an object")
        except ValidationError as error:
            raise Refusal(f"{path}: {'; '.join(faults(error))}. Define and save it again.") from None
        except ValueError as error:
            raise Refusal(f"{path}: parameters: {error}. Define and save it again.") from None
        except UsageError as error:
            raise Refusal(f"{error} Define and save it again.") from None
        return Live(made=tool)

    def check_is_free(self, name: str) -> None:
        """The program's own tools and agents, and a project's, cannot be replaced or removed."""
        ours = name in self.live() or self.path(name, tool=False).is_file()
        shipped = name in self._runtime.tools or (DATA / "agents" / f"{name}.md").exists()
        if shipped or (name in self._agents and not ours):
            raise Refusal(f"Refused: {name} is not one of your own tools or agents. Choose another name.")

    def draft_agent(self, name: str, prompt: str, settings: dict[str, Any], maker: AgentSpec) -> OwnAgent:
        """Return an agent that a model has defined, with its tools and lanes cut down to its maker's."""
        spec = self._checked_spec(name, prompt, settings)
        table = {key: value for key, value in settings.items() if key not in ("add_tools", "remove_tools")}
        table["tools"] = [tool for tool in spec.tools if maker.allows(tool)]
        if maker.lanes is not None:
            table["lanes"] = [lane for lane in maker.lanes if spec.lanes is None or lane in spec.lanes]
        return OwnAgent(head=tomli_w.dumps(table), prompt=prompt)

    def _checked_spec(self, name: str, prompt: str, settings: dict[str, Any]) -> AgentSpec:
        """Read a model's definition of an agent. Raises Refusal for what is faulty, or is the user's to set."""
        if "permissions" in settings:
            raise Refusal("Refused: only the user sets `permissions`. Leave it out.")
        if settings.get("model") not in (None, *self._runtime.settings.delegation.models):
            raise Refusal("Refused: the user has not offered that model for lanes. Leave `model` out.")
        if settings.get("extends") == name:
            raise Refusal("An agent cannot extend itself. Give its whole definition.")
        try:
            spec = self._spec(name, OwnAgent(head=tomli_w.dumps(settings), prompt=prompt))
        except (UsageError, TypeError) as error:  # TOML has no null
            raise Refusal(f"Not defined: {error} The agent-authoring skill has the settings.") from None
        agents = [*self._agents, name]
        _require_known("passage", spec.include, passage_names())
        _require_known("agent", spec.lanes or (), agents)
        if spec.hands_over:
            _require_known("agent", [spec.hands_over], agents)
        return spec

    def _spec(self, name: str, agent: OwnAgent) -> AgentSpec:
        return own_agent(Document(Path(f"{name}.md"), "+++", agent.head, agent.prompt), self._agents, self._agents)

    def _enrol(self, name: str, live: Live) -> None:
        if isinstance(live.made, OwnAgent) and not live.stopped:
            # Unlisted, so that prompts keep their bytes; a lane, since a session must open before this is read.
            self._agents[name] = self._spec(name, live.made).model_copy(update={"listed": False, "role": "lane"})


def _require_known(what: str, names: Iterable[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            raise Refusal(f"Not defined: {unknown(what, name, known)}")
