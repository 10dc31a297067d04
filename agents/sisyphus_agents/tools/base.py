"""What a tool is, and what it is given."""

import copy
import functools
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, TypeVar

from pydantic import BaseModel, ConfigDict

from sisyphus_agents.config.paths import seen_from
from sisyphus_agents.protocol.data import Data
from sisyphus_agents.protocol.messages import Image, ToolSchema
from sisyphus_agents.protocol.processes import CommandEnd
from sisyphus_agents.tools.effects import Effect
from sisyphus_agents.tools.workspace import Workspace
from sisyphus_agents.workspace.confinement import Confinement
from sisyphus_agents.workspace.processes.output import Output

# A call that breaks a bound is told of it.
_UNSAID = ("$ref", "$defs", "title", "additionalProperties", "minLength", "minimum", "exclusiveMinimum", "maxItems")


class Arguments(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True, coerce_numbers_to_str=True)


class Result(Data, frozen=True):
    text: str  # for the model
    ok: bool = True
    images: tuple[Image, ...] = ()
    diff: str = ""  # for the screen
    ends: bool = False  # the agent's run ends with this call, and the text is its report
    kept: str = ""  # for the user's own words, which are not cut: the heading under which they outlast a compaction
    ran: CommandEnd | None = None  # for the screen


@dataclass
class CallContext:
    """One call's view of its agent and the workspace."""

    id: str
    agent: str
    cwd: Path
    workspace: Workspace  # a private one in an isolated lane
    seen: dict[Path, str]  # the digest of each file as this agent last read or wrote it
    takes_images: bool
    # Puts one more effect before the gate, such as a redirect to a new host. Raises Refusal.
    permit: Callable[[Effect], Awaitable[Confinement | None]]
    confinement: Confinement = field(default_factory=Confinement)  # what the gate granted to a command
    watch: Callable[[Output], None] = lambda output: None  # shows the user a command's output as it comes

    def resolve(self, path: str) -> Path:
        return (self.cwd / Path(path).expanduser()).resolve()

    def show(self, path: Path) -> str:
        return seen_from(self.cwd, path)


A = TypeVar("A", bound=Arguments)


class Tool(ABC, Generic[A]):
    """A tool fails by raising Refusal, with a message that tells the model what to do next."""

    name: str
    description: str
    arguments: type[A]
    parallel = False  # may run together with its neighbours in a reply
    harmless = False  # changes nothing and runs nothing, so a read-only agent may have it
    listed = True  # False: callable by name, but its schema is not sent with every request
    gist = ""  # what it is for, where it is only named and its name does not tell
    top_only = False  # acts on the whole session, so no lane has it
    quoting = ""  # the argument that quotes a file in order to find a place in it, and is not written

    @abstractmethod
    def effects(self, args: A, call: CallContext) -> Sequence[Effect]: ...

    @abstractmethod
    async def run(self, args: A, call: CallContext) -> Result: ...

    def summary(self, args: A) -> str:
        """What the screen shows beside the tool's name: by default its first text argument."""
        return next((value for _, value in args if isinstance(value, str) and value), "")

    def schema(self) -> ToolSchema:
        return ToolSchema(self.name, self.description, schema_of(self.arguments))


def schema_of(arguments: type[Arguments]) -> dict[str, Any]:
    """Return the JSON Schema that a model is shown for these arguments."""
    full = copy.deepcopy(_json_schema(arguments))
    return _lean(full, full.get("$defs", {}))


@functools.cache
def _json_schema(arguments: type[Arguments]) -> dict[str, Any]:
    return arguments.model_json_schema()


def _lean(schema: dict[str, Any], definitions: dict[str, Any]) -> dict[str, Any]:
    """Return a schema with each `$ref` inlined, as some hosts need, and without the parts that say nothing."""
    if "$ref" in schema:
        schema = definitions[schema["$ref"].rpartition("/")[2]] | schema
    options = [option for option in schema.get("anyOf", ()) if option.get("type") != "null"]
    if len(options) == 1:  # "X or null" becomes X
        beside = dict(schema)
        del beside["anyOf"]
        return _lean(options[0] | beside, definitions)
    lean = {key: value for key, value in schema.items() if key not in _UNSAID}
    if not lean.get("default"):
        lean.pop("default", None)
    if "properties" in lean:
        lean["properties"] = {name: _lean(inner, definitions) for name, inner in lean["properties"].items()}
    if "items" in lean:
        lean["items"] = _lean(lean["items"], definitions)
    if options:
        lean["anyOf"] = [_lean(option, definitions) for option in options]
    return lean
