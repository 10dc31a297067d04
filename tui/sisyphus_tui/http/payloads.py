"""What each method takes."""

from typing import Annotated, Any, Literal

from pydantic import AliasChoices, BaseModel, BeforeValidator, ConfigDict, Field
from pydantic.alias_generators import to_camel

from sisyphus_agents.protocol.commands import Prompt
from sisyphus_agents.protocol.messages import Image
from sisyphus_agents.protocol.records import MAIN, Mode


class Payload(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, validate_by_name=True, strict=True)


class FolderPayload(Payload):
    cwd: str | None = None


class Creation(FolderPayload):
    agent_preset: str | None = None
    model: str | None = None
    permissions: Mode | None = None
    worktree: str | None = None


class SessionPayload(FolderPayload):
    session_id: str


class AnyCommand(SessionPayload):
    command: dict[str, Any]


class AnyQuery(SessionPayload):
    query: dict[str, Any]


class TextBlock(Payload):
    type: Literal["text"]
    text: str


class ImageBlock(Payload):
    type: Literal["image"]
    data: str  # base64
    mime_type: str = ""


def _as_blocks(given: object) -> object:
    return [{"type": "text", "text": given}] if isinstance(given, str) else given


class PromptPayload(SessionPayload):
    """Text, or content blocks as MCP (`content`) and ACP (`prompt`) write them."""

    blocks: Annotated[
        list[Annotated[TextBlock | ImageBlock, Field(discriminator="type")]],
        BeforeValidator(_as_blocks),
        Field(validation_alias=AliasChoices("text", "content", "prompt")),
    ]

    def to(self, agent: str = MAIN) -> Prompt:
        text = "\n\n".join(block.text for block in self.blocks if isinstance(block, TextBlock))
        images = (Image(block.mime_type, block.data) for block in self.blocks if isinstance(block, ImageBlock))
        return Prompt(text, agent, tuple(images))


class HistoryPayload(SessionPayload):
    after: int = Field(default=0, ge=0)
    limit: int | None = Field(default=None, ge=1)


class ModelChoice(SessionPayload):
    model: str
    provider: str | None = None


class PresetChoice(SessionPayload):
    agent_preset: str


class ModeChoice(SessionPayload):
    permissions: Mode


class LaneTarget(SessionPayload):
    id: str


class LaneWords(LaneTarget, PromptPayload):
    pass


class PermissionAnswer(SessionPayload):
    id: int
    choice: Literal["once", "session", "project", "deny"]
    reason: str = ""


class QuestionAnswer(SessionPayload):
    id: int
    text: str


class PlanDecision(SessionPayload):
    revision: int
    decision: Literal["approve", "reject", "revise"]
    comment: str = ""
