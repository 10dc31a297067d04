"""The calls that end the work of Hades and of Zeus."""

import asyncio
import json
import os
from collections.abc import Sequence
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from sisyphus_agents.orchestration.hub import Hub, HubTool
from sisyphus_agents.protocol.errors import Refusal, UsageError
from sisyphus_agents.protocol.messages import Message, ToolResult, calls_of
from sisyphus_agents.protocol.text import count, encodable
from sisyphus_agents.tools.base import Arguments, CallContext, Result
from sisyphus_agents.tools.files import named


class Ruling(Arguments):
    criterion: int = Field(description="Its number, from 1.")
    passed: bool = Field(alias="pass")
    reason: str | None = Field(default="", description="For a failure, what the writer must change.")


class Rulings(Arguments):
    verdicts: tuple[Ruling, ...]


class SubmitVerdicts(HubTool[Rulings]):
    name = "submit_verdicts"
    description = "Gives your verdict on each numbered criterion. This ends your work."
    arguments = Rulings
    harmless = True

    def __init__(self, hub: Hub) -> None:
        super().__init__(hub)
        self.criteria: dict[str, int] = {}  # how many there are to judge, by the boulder's lane

    def summary(self, args: Rulings) -> str:
        return f"{sum(one.passed for one in args.verdicts)} of {len(args.verdicts)} pass"

    async def run(self, args: Rulings, call: CallContext) -> Result:
        total = self.criteria.get(self.hub.lanes.find(call.agent).started.parent, 0)
        real = [one for one in args.verdicts if 1 <= one.criterion <= total]
        strays = [one for one in args.verdicts if one not in real]
        # A wrong number matters where it may stand for a real one, as when counting from 0, or holds the only failure.
        decided = len({one.criterion for one in real}) == total and _all_pass(real) == _all_pass(args.verdicts)
        if strays and not decided:
            raise Refusal(
                f"There is no criterion {strays[0].criterion}. Number them from 1 to {total}, and call again."
            )
        lines = [f"{one.criterion}. {'pass' if one.passed else 'fail'}: {one.reason or ''}" for one in real]
        return Result("\n".join(lines) or "No verdict.", ends=True)


def _all_pass(rulings: Sequence[Ruling]) -> bool:
    return all(one.passed for one in rulings)


def _as_text(spec: Any) -> Any:
    """The schema asks for text, as some hosts refuse an object with no stated keys; many models send one anyway."""
    return json.dumps(spec) if isinstance(spec, dict) else spec


class Proposal(Arguments):
    path: str = Field(description="A new .json file, from the working folder.")
    spec: Annotated[str, BeforeValidator(_as_text)] = Field(description="The whole spec, as JSON.")


class SubmitSpec(HubTool[Proposal]):
    name = "submit_spec"
    description = "Hands in the spec. If it is valid the program saves it and your work ends; else you get its faults."
    arguments = Proposal
    harmless = True

    async def run(self, args: Proposal, call: CallContext) -> Result:
        from sisyphus_agents.specs.job import Order, prepare
        from sisyphus_agents.specs.validation import parse_spec

        path = named(call, args.path)
        if path.suffix != ".json" or os.path.lexists(path) or not path.resolve().is_relative_to(call.cwd):
            raise Refusal("Not saved: `path` must be a .json file in the working folder that does not exist yet.")
        try:
            spec = await asyncio.to_thread(parse_spec, encodable(args.spec).encode(), args.path)
            await asyncio.to_thread(prepare, Order(path, loaded=spec), self.runtime.config, self.runtime.mode)
        except UsageError as error:
            raise Refusal(f"Not saved. {error}\nMend that, and call `submit_spec` again.") from None
        return Result(f"{spec.title}: {count(len(spec.boulders), 'boulder')}, for {spec.output}.", ends=True)


def accepted(history: Sequence[Message], tool: str) -> dict[str, Any] | None:
    """The arguments with which an agent's call of a tool succeeded. Its words alone count for nothing."""
    calls: dict[str, str] = {}
    for message in history:
        calls |= {call.id: call.arguments for call in calls_of(message.parts) if call.name == tool}
        for part in message.parts:
            if isinstance(part, ToolResult) and part.ok and part.call_id in calls:
                given = json.loads(encodable(calls[part.call_id]), strict=False)
                return {key: value for key, value in given.items() if value is not None}
    return None
