"""What an agent is: its rights, the rules that the program applies to it, and its prompt."""

from fnmatch import fnmatchcase
from typing import Literal

from pydantic import Field

from sisyphus_agents.config.schema import ExamplesMode, ReviewMode, Table
from sisyphus_agents.protocol.records import Effort, Mode

Access = Literal["read-only", "write", "delegate"]
CATEGORY_AGENT = "sisyphus-junior"  # the lane that a category runs, and the model of a full worker


class Translation(Table):
    title: str = ""
    description: str = ""


class AgentSpec(Table):
    name: str
    description: str
    title: str = ""
    translations: dict[str, Translation] = Field(default_factory=dict)  # by language, such as "zh"
    role: Literal["primary", "lane", "both", "internal"] = "lane"  # internal: only the program starts it
    cost: Literal["cheap", "moderate", "expensive"] | None = None
    triggers: tuple[str, ...] = ()  # when a parent should choose it
    listed: bool = True  # False: left out of prompts, as the program or a category starts it

    access: Access = "read-only"  # delegate: changes nothing itself, but its lanes may
    tools: tuple[str, ...] = ()  # names or fnmatch patterns, in the order that the model sees them
    on_demand: tuple[str, ...] = ()  # those of them that requests only name, through `more_tools`
    lanes: tuple[str, ...] | None = None  # which it may start; None is all that its access allows
    permissions: Mode | None = None
    model: str | None = None
    effort: Effort | None = None

    intent_gate: bool = False
    reviews_plans: bool = False  # Metis and Momus take part
    review: ReviewMode = "findings"  # when the reviewer reads a change
    examples: ExamplesMode = "off"  # whether the tester writes examples from the request
    needs_plan: bool = False  # no right to write without an approved plan
    hands_over: str = ""  # the preset that carries out its plans
    continues: bool = True  # False: failed checks and open steps are reported, never re-prompted
    foreground_lanes: bool = False
    context: Literal["none", "once", "each-turn"] = "once"  # environment facts and AGENTS.md

    prompt: str = ""
    include: tuple[str, ...] = ()  # shared passages that follow the prompt
    variant: Literal["notes", "persona", "none"] = "notes"  # what is added for the model's family
    shipped: bool = False  # then the prompt is fitted to the tools at hand; any other stays literal
    base: "AgentSpec | None" = None  # the agent that it extends, whose prompt comes first

    @property
    def is_preset(self) -> bool:
        return self.role in ("primary", "both")

    @property
    def is_lane(self) -> bool:
        return self.role in ("lane", "both")

    def allows(self, tool: str) -> bool:
        return any(fnmatchcase(tool, pattern) for pattern in self.tools)


_CHANGING = ("write", "edit", "str_replace_editor", "bash", "terminal", "ralph", "extend")


def least_access(tools: tuple[str, ...]) -> Access:
    """For an agent that states none: read-only if its tools only read."""
    changes = any(tool.startswith("mcp") or any(fnmatchcase(one, tool) for one in _CHANGING) for tool in tools)
    return "write" if changes else "read-only"
