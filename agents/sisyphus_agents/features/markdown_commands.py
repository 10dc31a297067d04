"""Skills and Markdown commands, with the output of their shell snippets."""

import functools
import json
import secrets

from sisyphus_agents.catalog.skills import MarkdownCommand, Snippet, with_snippets
from sisyphus_agents.loop import compaction, gate
from sisyphus_agents.loop.agent import Agent
from sisyphus_agents.loop.runtime import Runtime
from sisyphus_agents.orchestration.hub import Hub, HubTool, SlashCommand
from sisyphus_agents.protocol.errors import Refusal
from sisyphus_agents.protocol.messages import ToolCall
from sisyphus_agents.protocol.records import MAIN, Choice
from sisyphus_agents.protocol.slash import BUILT_IN
from sisyphus_agents.protocol.text import headline
from sisyphus_agents.tools.base import Arguments, CallContext, Result


class SkillName(Arguments):
    name: str


class SkillTool(HubTool[SkillName]):
    name = "skill"
    description = "Loads one of the listed skills: instructions to follow for a kind of task."
    arguments = SkillName
    harmless = True

    async def run(self, args: SkillName, call: CallContext) -> Result:
        skills = {name: skill for name, skill in self.runtime.catalog.skills.items() if skill.listed}
        if not (skill := skills.get(args.name)):
            raise Refusal(f"There is no skill called {headline(args.name)}. The skills are: {', '.join(skills)}.")
        agent = self.caller(call)
        body = await _filled(self.runtime, agent, with_snippets(skill.body), call.id)
        if (size := len(body.encode())) > compaction.room(self.runtime, agent, agent.prefix) // 2:
            problem = f"The skill {skill.name} has {size:,} bytes, over half the window of {agent.current_model}"
            self.runtime.warn_once(f"{problem}, so it was not loaded. Split it up, or choose a larger model.")
            raise Refusal(f"{problem}. Read the parts that you need from its files in {skill.folder}.")
        return Result(f"{body}\n\n(Files that this skill names are in {skill.folder}.)", kept=f"The skill {skill.name}")


def install(hub: Hub) -> None:
    catalog = hub.runtime.catalog
    hub.runtime.add_tools(SkillTool(hub))
    hub.listings["skills"] = lambda: [Choice(skill.name, skill.description) for skill in catalog.skills.values()]
    hub.listings["commands"] = lambda: [Choice(name, one.description) for name, one in catalog.commands.items()]
    for name, command in catalog.commands.items():
        if name in hub.slashes:
            hub.slashes[BUILT_IN + name] = hub.slashes[name]
        hub.slashes[name] = SlashCommand(command.description, functools.partial(_send, hub, name, command))


def _send(hub: Hub, name: str, command: MarkdownCommand, argument: str) -> None:
    parts, label = command.expand(argument), f"/{name} {argument}".strip()

    async def fill() -> None:
        try:
            text = await _filled(hub.runtime, hub.runtime.top, parts, f"/{name}")
        finally:
            gate.close_calls(hub.runtime, MAIN)
        hub.turns.say(text, label=label)

    if any(isinstance(part, Snippet) for part in parts):
        hub.turns.perform(label, fill)
    else:
        hub.turns.say("".join(map(str, parts)), label=label)


async def _filled(runtime: Runtime, agent: Agent, parts: list[str | Snippet], within: str) -> str:
    """Each snippet is a `bash` call of the agent's, so the gate judges it as it would any other."""
    texts = []
    for part in parts:
        if isinstance(part, str):
            texts.append(part)
            continue
        call = ToolCall(f"snippet-{secrets.token_hex(4)}", "bash", json.dumps({"command": part.command}))
        result = await gate.invoke(runtime, agent, call, within)
        texts.append(result.text if result.ok else f"[`{part.command}` did not succeed:\n{result.text}]")
    return "".join(texts)
