"""`--output-schema`: the turn's answer is JSON that fits, or the turn is an error."""

import asyncio
import json
from typing import Any, get_args

from sisyphus_agents.features.shapes import check_schema, read_answer
from sisyphus_agents.loop.agent import Agent
from sisyphus_agents.orchestration.forms import Misfit
from sisyphus_agents.orchestration.hub import Hub
from sisyphus_agents.proof.verdict import Verdict
from sisyphus_agents.protocol.errors import Refusal, UsageError
from sisyphus_agents.protocol.proof import ProofStatus
from sisyphus_agents.protocol.records import MAIN
from sisyphus_agents.protocol.text import printable


class HeldAnswer:
    def __init__(self, hub: Hub, schema: dict[str, Any]) -> None:
        self._hub, self._runtime, self._schema = hub, hub.runtime, schema
        self._told_in = 0  # the turn
        self._demand = (
            "A program reads your final answer. Once the work is done, reply with nothing but JSON that fits this "
            f"JSON Schema:\n{json.dumps(schema, ensure_ascii=False)}"
        )

    async def tell(self, agent: Agent) -> None:
        if not agent.is_lane and self._told_in != self._runtime.state.turn:
            self._told_in = self._runtime.state.turn
            self._runtime.tell(MAIN, "context", self._demand)

    async def send_back(self, agent: Agent) -> None:
        thread, plan = self._runtime.thread(agent), self._runtime.state.plan
        if agent.is_lane or thread.has_mail or self._hub.lanes.running() or (plan and plan.stage == "awaiting"):
            return  # this is not its last word
        try:
            await asyncio.to_thread(read_answer, thread.last_text, self._schema)
        except Misfit as misfit:
            if self._hub.rounds.take("schema"):
                label = f"The answer does not fit the schema: {misfit}"
                self._runtime.tell(MAIN, "program", f"{label}.\n\n{self._demand}", label)
        except Refusal:
            pass  # the schema's own fault, which `settle` reports

    async def settle(self, verdict: Verdict, text: str) -> tuple[Verdict, str]:
        try:
            value = await asyncio.to_thread(read_answer, text, self._schema)
        except Refusal as misfit:
            is_finished = verdict.status in ("answered", *get_args(ProofStatus))
            return Verdict("error", f"The answer does not fit the schema: {misfit}") if is_finished else verdict, ""
        plain = json.dumps(value, ensure_ascii=False)
        return verdict, plain if plain.isprintable() and printable(plain) == plain else json.dumps(value)


def install(hub: Hub) -> None:
    if (schema := hub.runtime.options.output_schema) is None:
        return
    if hub.runtime.options.attempts:
        raise UsageError("--output-schema cannot go with --attempts, which ends in a ranking and not in an answer.")
    try:
        check_schema(schema)
    except Refusal as refusal:
        raise UsageError(f"--output-schema: {refusal}") from None
    held = HeldAnswer(hub, schema)
    hub.runtime.hooks.before_step.append(held.tell)
    hub.runtime.hooks.before_rest.append(held.send_back)
    hub.turns.settlers.append(held.settle)
