"""What a config file may hold."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from sisyphus_agents.config.sources import DEFAULT_PRESET
from sisyphus_agents.protocol.records import Effort, Mode

ReviewMode = Literal["always", "findings", "off"]
ExamplesMode = Literal["always", "off"]
Api = Literal["anthropic", "openai-chat", "openai-responses"]


class Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


class Provider(Table):
    api: Api
    base_url: str = Field(default="", pattern=r"^https?://\S+$")
    api_key_env: str = ""
    api_key_command: str = ""  # outranks the variable and a saved key
    title: str = ""
    models: tuple[str, ...] = ()  # offered in pickers; any other name works too
    headers: dict[str, str] = Field(default_factory=dict)
    prices: str = ""  # its id in genai-prices
    cloud: Literal["bedrock", "vertex", "azure"] | None = None
    region: str = ""
    project: str = ""  # on Vertex
    api_version: str = ""  # on Azure

    @model_validator(mode="after")
    def _is_reachable(self) -> Self:
        if self.cloud in ("bedrock", "vertex"):  # their addresses follow from the region
            if self.api != "anthropic":
                raise ValueError(f'{self.cloud} takes api = "anthropic"')
        elif not self.base_url:
            raise ValueError("base_url is missing")
        return self


class Guest(Table):
    """Another vendor's agent, which speaks ACP on its standard input and output."""

    command: tuple[Annotated[str, Field(pattern=r"^[^\x00]*$")], ...] = Field(min_length=1)
    title: str = ""
    install: str = ""  # the command that installs it, for messages
    sign_in: str = ""  # likewise
    env: tuple[str, ...] = ()  # patterns for the secret variables that it inherits
    env_named_in: str = ""  # a file in its folders, whose lines `env_key = "NAME"` name more of them
    mode: str = ""  # the one of its own modes that it is put in
    cost_restarts: bool = False  # the total that it reports leaves out what a resumed session cost before
    folders: tuple[str, ...] = ()  # its own, in which it may write
    # These three are names within those folders.
    state: tuple[str, ...] = ("*",)  # patterns for what it may change; all else that is there is read-only
    private: tuple[str, ...] = ()  # folders of which it gets an empty one that nobody else sees
    settings: tuple[str, ...] = ()  # it reads these, and can neither change nor make them
    copied: tuple[str, ...] = ()  # paths of JSON settings that it must write; it gets a copy that ends with it
    project_settings: tuple[str, ...] = ()  # like `settings`, but at the top of the workspace


class ModelFacts(Table):
    context_window: int | None = Field(default=None, ge=1000)
    max_output: int | None = Field(default=None, gt=0)
    input_price: float | None = Field(default=None, ge=0)
    output_price: float | None = Field(default=None, ge=0)
    cached_input_price: float | None = Field(default=None, ge=0)
    images: bool | None = None
    reasoning: bool | None = None  # whether it takes an effort


class Route(Table):
    model: str | None = None
    fallback: tuple[str, ...] = ()
    effort: Effort | None = None
    thinking: bool | None = None
    temperature: float | None = Field(default=None, ge=0, le=2)


class CategorySettings(Route):
    description: str = ""
    prompt: str = ""


class Delegation(Table):
    models: tuple[str, ...] = ()


class Attempts(Table):
    models: tuple[str, ...] = ()  # taken in turn


class CheckSetting(Table):
    command: str = Field(min_length=1)
    paths: tuple[str, ...] = ()
    timeout: float = Field(default=600, gt=0)


def _as_table(value: Any) -> Any:
    return {"command": value} if isinstance(value, str) else value


class Limits(Table):
    lanes: int = Field(default=8, ge=1, le=64)
    stall_seconds: float = Field(default=300, gt=0)
    max_cost: float = Field(default=20.0, gt=0)


class SandboxGrants(Table):
    model_config = ConfigDict(frozen=False)  # the user may allow a port while a session runs

    write: tuple[str, ...] = ()
    read: tuple[str, ...] = ()  # secrets that need not be hidden
    ports: tuple[Annotated[int, Field(ge=1, le=65535)], ...] = ()
    sockets: tuple[str, ...] = ()
    env: tuple[str, ...] = ()


class McpServer(Table):
    command: str = ""
    args: tuple[str, ...] = ()
    cwd: str = ""  # where the command runs, from the project's root
    env: dict[str, str] = Field(default_factory=dict)
    url: str = ""
    headers: dict[str, str] = Field(default_factory=dict)
    read_only: bool | tuple[str, ...] = False  # all of its tools, or those named, change nothing
    timeout: float = Field(default=120, gt=0)

    @property
    def only_adds(self) -> bool:
        """With no command or url, a table adds settings such as `read_only` to a server that is defined elsewhere."""
        return not (self.command or self.url)

    def with_additions(self, table: "McpServer") -> "McpServer":
        return self.model_copy(update=table.model_dump(exclude_unset=True))


class LanguageServer(Table):
    command: tuple[str, ...]  # empty switches it off
    extensions: tuple[str, ...] = ()


class Web(Table):
    searxng: str = ""


class Settings(Table):
    model: str | None = None
    preset: str = DEFAULT_PRESET
    permissions: Mode = "workspace"
    review: ReviewMode | None = None  # None: as the preset has it
    examples: ExamplesMode | None = None
    theme: str = "sisyphus"
    notifications: bool = True
    providers: dict[str, Provider] = Field(default_factory=dict)
    guests: dict[str, Guest] = Field(default_factory=dict)
    models: dict[str, ModelFacts] = Field(default_factory=dict)
    agents: dict[str, Route] = Field(default_factory=dict)
    categories: dict[str, CategorySettings] = Field(default_factory=dict)
    delegation: Delegation = Field(default_factory=Delegation)
    attempts: Attempts = Field(default_factory=Attempts)
    checks: dict[str, Annotated[CheckSetting, BeforeValidator(_as_table)]] = Field(default_factory=dict)
    limits: Limits = Field(default_factory=Limits)
    sandbox: SandboxGrants = Field(default_factory=SandboxGrants)
    mcp: dict[str, McpServer] = Field(default_factory=dict)
    lsp: dict[str, LanguageServer] = Field(default_factory=dict)
    web: Web = Field(default_factory=Web)
    keys: dict[str, str] = Field(default_factory=dict)
