"""What each method takes."""

from typing import Annotated, Literal

from pydantic import AliasChoices, BaseModel, BeforeValidator, ConfigDict, Field
from pydantic.alias_generators import to_camel

from sisyphus_agents.protocol.commands import Prompt
from sisyphus_agents.protocol.messages import Image
from sisyphus_agents.protocol.records import MAIN, Mode


class Payload(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, validate_by_name=True, strict=True)


class Folder(Payload):
    cwd: str | None = None


class Creation(Folder):
    agent_preset: str | None = None
    model: str | None = None
    permissions: Mode | None = None


class Target(Folder):
    session_id: str


class TextBlock(Payload):
    type: Literal["text"]
    text: str


class ImageBlock(Payload):
    type: Literal["image"]
    data: str  # base64
    mime_type: str = ""


def _as_blocks(given: object) -> object:
    return [{"type": "text", "text": given}] if isinstance(given, str) else given


class Words(Target):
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


class Page(Target):
    after: int = Field(default=0, ge=0)
    limit: int | None = Field(default=None, ge=1)


class ModelChoice(Target):
    model: str
    provider: str | None = None


class PresetChoice(Target):
    agent_preset: str


class ModeChoice(Target):
    permissions: Mode


class LaneTarget(Target):
    id: str


class LaneWords(LaneTarget, Words):
    pass


class PermissionAnswer(Target):
    id: int
    choice: Literal["once", "session", "project", "deny"]
    reason: str = ""


class QuestionAnswer(Target):
    id: int
    text: str


class PlanDecision(Target):
    revision: int
    decision: Literal["approve", "reject", "revise"]
    comment: str = ""
