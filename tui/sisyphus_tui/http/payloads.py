"""What each method takes. Where clients know a field by several names, all are accepted."""

from typing import Annotated, Any, Literal

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, field_validator
from pydantic.alias_generators import to_camel

from sisyphus_agents.protocol.records import Mode


def _named(*names: str) -> Any:
    return Field(validation_alias=AliasChoices(*names))


_PRESET = _named("agentPreset", "preset")


class Payload(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, validate_by_name=True, strict=True)


class Folder(Payload):
    cwd: str | None = None


class Creation(Folder):
    agent_preset: Annotated[str | None, _PRESET] = None
    model: str | None = None
    permissions: Mode | None = None


class Target(Folder):
    session_id: Annotated[str, _named("sessionId", "parentSessionId", "session")]


class Words(Target):
    text: Annotated[str, _named("text", "prompt", "content", "message")]

    @field_validator("text", mode="before")
    @classmethod
    def _join_blocks(cls, given: object) -> object:
        if not isinstance(given, list):
            return given
        if not all(isinstance(block, dict) and isinstance(block.get("text"), str) for block in given):
            raise ValueError('each block must be {"type": "text", "text": ...}; name an image in the text as @path')
        return "\n\n".join(block["text"] for block in given)


class Page(Target):
    after: int = Field(default=0, ge=0)
    limit: int | None = Field(default=None, ge=1)


class ModelChoice(Target):
    model: str
    provider: str | None = None


class PresetChoice(Target):
    agent_preset: Annotated[str, _PRESET]


class ModeChoice(Target):
    permissions: Mode


class LaneTarget(Target):
    id: Annotated[str, _named("id", "subagentId", "agentId", "childSessionId")]


class LaneWords(LaneTarget, Words):
    pass


class PermissionAnswer(Target):
    id: int
    choice: Literal["once", "session", "project", "deny"]
    reason: str = ""


class QuestionAnswer(Target):
    id: int
    text: Annotated[str, _named("text", "answer")]


class PlanDecision(Target):
    revision: int
    decision: Literal["approve", "reject", "revise"]
    comment: str = ""
