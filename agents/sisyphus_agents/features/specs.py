"""The spec engine in a session: `/spec`, and the rules for its agents."""

import functools
import os
import re
from pathlib import Path

from sisyphus_agents.loop.agent import Agent, Outcome, Stop
from sisyphus_agents.loop.runtime import Runtime
from sisyphus_agents.orchestration.forms import Misfit, find_json
from sisyphus_agents.orchestration.hub import Hub, SlashCommand
from sisyphus_agents.proof.verdict import Facts
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.errors import Refusal

_CREW = ("producer", "hades", "extractor")
_STEPS = 3  # each needs one; the rest are for a call that it got wrong


def install(hub: Hub) -> None:
    runtime = hub.runtime
    description = "Write a spec in an interview, or run one: /spec FILE [--section NAME]"
    hub.slashes["spec"] = SlashCommand(description, functools.partial(_spec, hub))
    runtime.hooks.before_step.append(_keep_short)
    runtime.hooks.before_rest.append(functools.partial(_pass_on_question, runtime))


def _spec(hub: Hub, argument: str) -> None:
    file, *section = (part.strip().strip("\"'") for part in re.split(r"\s--section[\s=]", argument, maxsplit=1))
    file = os.path.expanduser(file.removeprefix("@").strip("\"'"))
    is_file = os.path.isfile(hub.runtime.top.cwd / file) and file.lower().endswith(".json")

    async def run() -> Facts:
        from sisyphus_agents.specs.job import Order
        from sisyphus_agents.specs.thanatos import Thanatos

        return await (await Thanatos.admit(hub, Order(Path(file), section[0] if section else None))).run()

    async def interview() -> Facts:
        from sisyphus_agents.specs.interview import interview

        return await interview(hub, argument)

    if not is_file and (section or re.fullmatch(r"\S+\.json", file, re.IGNORECASE)):
        raise Refusal(f"There is no spec called {file}. /spec alone starts an interview that writes one.")
    if not is_file and hub.runtime.options.unattended:
        raise Refusal(
            "The interview needs a user. Use /spec in the app, or `sisyphus run SPEC` for a spec that exists."
        )
    hub.runtime.rights.require_no_planning()
    hub.turns.perform(f"/spec {argument}".strip(), run if is_file else interview)


async def _keep_short(agent: Agent) -> None:
    if agent.spec.name in _CREW and agent.spec.role == "internal" and agent.steps >= _STEPS:
        raise Stop(Outcome("done"))


async def _pass_on_question(runtime: Runtime, agent: Agent) -> None:
    """Zeus ends by handing in a spec, so anything that it says in plain words is for the user to answer."""
    words = runtime.thread(agent).last_text
    if agent.spec.name != "zeus" or agent.spec.role != "internal" or not words or _holds_spec(words):
        return
    answer = await runtime.asker.ask(ev.Asked(0, agent.id, "question", words))
    if not (answer.granted and answer.text):
        raise Stop(Outcome("interrupted"))
    runtime.tell(agent.id, "user", answer.text)


def _holds_spec(words: str) -> bool:
    """A model that cannot call tools hands the spec in as text."""
    try:
        given = find_json(words)
    except Misfit:
        return False
    return isinstance(given, dict) and "spec" in given
