"""What a spec holds. These models validate a spec file, and give its JSON Schema."""

import difflib
from collections.abc import Iterable
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, StringConstraints, ValidationInfo, field_validator

from sisyphus_agents.config.schema import Table
from sisyphus_agents.protocol.text import headline, printable

BOULDERS, CRITERIA, RETRIES = 100, 50, 20


def _one_line(text: str) -> str:
    if printable(text).splitlines() != [text]:
        raise ValueError(r"must be one line without control characters (in JSON, \n and \b are such; paths use /)")
    return text


Words = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Line = Annotated[Words, StringConstraints(max_length=1000), AfterValidator(_one_line)]
Bound = Annotated[int, Field(ge=0)]
Retries = Annotated[int, Field(ge=0, le=RETRIES)]


def unknown(kind: str, name: object, known: Iterable[str]) -> str:
    names = {one.casefold(): one for one in known}
    close = difflib.get_close_matches(str(name).casefold(), names, 1)
    hint = f' Did you mean "{names[close[0]]}"?' if close else ""
    return f'there is no {kind} called "{headline(str(name))}".{hint} The {kind}s are: {", ".join(names.values())}.'


class Criterion(Table):
    """A layer's check is a subclass: it fixes `check`, requires the fields that it needs, and overrides `fault`."""

    check: str
    description: Words = Field(description="What must hold. The producer never sees this.")
    columns: tuple[Words, ...] | None = None
    heading: Words | None = None
    text: Words | None = None
    level: Annotated[int, Field(ge=1, le=6)] | None = None
    min: Bound | None = None
    max: Bound | None = None

    @field_validator("check")
    @classmethod
    def _is_known(cls, name: str, info: ValidationInfo) -> str:
        if info.context and name not in info.context:
            raise ValueError(unknown("check", name, info.context))
        return name

    def fault(self, draft: str) -> str | None:
        """What the producer is told is wrong with the draft; None where the criterion holds."""
        return None


class Custom(Criterion):
    """Hades judges the `description`, once every other check has passed."""

    check: Literal["custom"]


def _as_its_check(value: Any, info: ValidationInfo) -> Any:
    """The validation context maps the name of each of the layer's checks to its model."""
    name = value.get("check") if isinstance(value, dict) else None
    checks = info.context or {}
    return checks[name].model_validate(value) if isinstance(name, str) and name in checks else value


class SpecSource(Table):
    type: Literal["analysis"]
    source: Line = Field(description="A path or a glob.")
    instruction: Words = Field(description="What to take from these files.")


class Boulder(Table):
    name: Line
    description: Words = Field(description="What to write. Hades never sees this.")
    criteria: list[Annotated[Criterion, BeforeValidator(_as_its_check)]] = Field(min_length=1, max_length=CRITERIA)
    stack: list[SpecSource] = Field(default_factory=list)
    max_retries: Retries | None = Field(default=None, alias="maxRetries")


class Spec(Table):
    editor_schema: str = Field(default="", alias="$schema")
    title: Line
    description: str = ""
    layer: Line
    output: Line = Field(description="The document's path, from the current folder.")
    max_retries: Retries = Field(default=3, alias="maxRetries", description="Attempts are one more.")
    base_dir: Annotated[str, Field(pattern=r"^[^\x00-\x1f]*$")] | None = Field(
        None, alias="baseDir", description="Where sources start, from the spec's folder."
    )
    boulders: list[Boulder] = Field(min_length=1, max_length=BOULDERS)

    def attempts(self, boulder: Boulder) -> int:
        return 1 + (self.max_retries if boulder.max_retries is None else boulder.max_retries)
