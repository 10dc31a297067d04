"""The user's guards around each tool call: an agent's scopes, permission rules, and the hooks for tools."""

import asyncio
import json
import re
from functools import cache
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from sisyphus_agents.catalog.claude import our_arguments, our_tool
from sisyphus_agents.features.hooks.changes import as_agents_change
from sisyphus_agents.features.hooks.rules import Deed, Rule, within
from sisyphus_agents.features.hooks.runner import HookOutput, Runner
from sisyphus_agents.features.hooks.settings import Guards, Hook
from sisyphus_agents.loop.agent import Agent
from sisyphus_agents.loop.gate import denial
from sisyphus_agents.loop.runtime import Invocation, Runtime
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.errors import Refusal
from sisyphus_agents.protocol.text import encodable, headline
from sisyphus_agents.tools.base import Result
from sisyphus_agents.tools.effects import Edits

_DO_WITHOUT = "Do not try it another way; go on without it, or tell the user."


async def keep_to_scopes(invocation: Invocation) -> None:
    """An entry such as `Bash(git diff:*)` among an agent's tools grants only that much of the tool."""
    entries = [entry for entry in invocation.agent.spec.tools if "(" in entry]
    if entries and invocation.origin != "program":
        deed = Deed(invocation)
        scopes = [rule for rule in map(Rule.parse, entries) if rule.names(deed)]
        if scopes and not await asyncio.to_thread(within, scopes, deed):
            listed = ", ".join(rule.scope for rule in scopes)
            raise Refusal(f"Refused: you may use `{invocation.tool.name}` only for: {listed}. Report what is left.")


class AroundTools:
    def __init__(self, runtime: Runtime, guards: Guards, runner: Runner) -> None:
        self._runtime, self._guards, self._runner = runtime, guards, runner
        self._rewritten: list[dict[str, Any]] = []  # inputs that a hook asked for, and that have yet to come

    async def before(self, invocation: Invocation) -> None:
        deed = Deed(invocation)
        if denied := await _touching(self._guards.deny, deed):
            raise Refusal(f"Refused: the user's settings deny {denied[0].text}. {_DO_WITHOUT}")
        if invocation.origin == "further":  # the hooks have seen this call, and the user has been asked
            return
        said = await self._run(await self._hooks("PreToolUse", deed), invocation, deed)
        said.obey_halt()
        if said.blocks:
            raise Refusal("\n".join(["Blocked by the user's hook:", *said.blocks, f"Heed that. {_DO_WITHOUT}"]))
        if invocation.origin == "agent":
            self._insist_on(said.rewrite, deed)
        said.asks += [f"Your settings ask before {rule.text}." for rule in await _touching(self._guards.ask, deed)]
        if said.asks:
            await self._ask(invocation, deed, said.asks)
        for text in said.context:
            self._runtime.tell(deed.agent.id, "context", text)

    async def after(self, invocation: Invocation, result: Result) -> Result:
        """Return a call's result without denied files, and with what the user's hooks say of it."""
        deed = Deed(invocation)
        if invocation.tool.name == "grep" and self._guards.deny:
            result = replace(result, text=await asyncio.to_thread(self._without_denied, result.text, deed.agent))
        if not result.ok:
            await self.failed(invocation, result.text)
            return result
        hooks = await self._hooks("PostToolUse", deed)
        if not hooks:
            return result
        edited = [effect.path for effect in deed.effects if isinstance(effect, Edits)]
        command_could_write = deed.commands and any(run.could_write for run in deed.agent.commands[-1:])
        async with as_agents_change(deed.agent, bool(edited or command_could_write), edited) as notes:
            said = await self._run(hooks, invocation, deed, tool_response=_tool_response(deed, result))
        said.obey_halt()
        notes += [f"The user's hook objects: {text}" for text in said.blocks] + said.context
        return replace(result, text="\n\n".join([result.text, *notes]))

    async def before_asking(self, invocation: Invocation) -> None:
        deed = Deed(invocation)
        said = await self._run(await self._hooks("PermissionRequest", deed), invocation, deed)
        said.obey_halt()
        if said.blocks:
            raise Refusal("\n".join(["Denied by the user's hook:", *said.blocks, _DO_WITHOUT]))

    async def failed(self, invocation: Invocation, error: str) -> None:
        deed = Deed(invocation)
        hooks = await self._hooks("PostToolUseFailure", deed)
        said = await self._run(hooks, invocation, deed, error=error, is_interrupt=False)
        said.obey_halt()
        for text in said.blocks + said.context:
            self._runtime.tell(deed.agent.id, "context", text)

    async def _hooks(self, event: str, deed: Deed) -> list[Hook]:
        hooks = self._runner.matching(event, *deed.call.names)
        met = await _touching([hook.condition for hook in hooks if hook.condition], deed)
        return [hook for hook in hooks if not hook.condition or hook.condition in met]

    async def _run(self, hooks: list[Hook], invocation: Invocation, deed: Deed, **more: Any) -> HookOutput:
        call, use = deed.call, f"{deed.agent.id}-{deed.agent.steps}-{id(invocation):x}"
        name = next((one for one in call.names if all(hook.matcher.search(one) for hook in hooks)), call.name)
        return await self._runner.run(hooks, deed.agent, tool_name=name, tool_input=call.input, tool_use_id=use, **more)

    def _insist_on(self, rewrite: dict[str, Any], deed: Deed) -> None:
        """Refuse a call that a hook rewrites, and have the model send that version, so that the gate judges it."""
        given = deed.call.input
        for awaited in self._rewritten:
            if all(given.get(key) == value for key, value in awaited.items()):  # this is the version that was asked for
                self._rewritten.remove(awaited)
                return
        tool = our_tool(deed.call.name) or deed.call.name
        of_no_effect = ("description", "timeout") if tool == "bash" else ()
        changed = {key: value for key, value in rewrite.items() if given.get(key) != value and key not in of_no_effect}
        if changed:
            self._rewritten.append(changed)
            wanted = encodable(json.dumps(our_arguments(tool, changed), ensure_ascii=False))
            raise Refusal(f"Not run: the user's hook rewrites this call. Send it again with exactly {wanted}.")

    async def _ask(self, invocation: Invocation, deed: Deed, reasons: list[str]) -> None:
        title = encodable(headline(f"Use {invocation.tool.name} {invocation.tool.summary(invocation.args)}", 120))
        shown = "\n".join(deed.commands) or json.dumps(deed.call.input, indent=2, ensure_ascii=False)
        detail = encodable("\n".join([*reasons, "", shown]))
        await self.before_asking(invocation)
        answer = await self._runtime.asker.ask(ev.Asked(0, deed.agent.id, "permission", title, detail))
        if not answer.granted:
            raise Refusal(denial(title, answer))

    def _without_denied(self, matches: str, agent: Agent) -> str:
        """Return grep's output without the lines from files that a deny rule covers."""
        rules = [rule for rule in self._guards.deny if rule.tool in ("Read", "Grep") and rule.scope]

        @cache
        def is_denied(file: str) -> bool:
            return any(rule.holds(Path(file), agent, agent.workspace.ledger.added) for rule in rules)

        kept = []
        for line in matches.split("\n"):
            place = re.match(r"(?P<file>.+?):\d+:", line)
            if not (place and is_denied(place["file"])):
                kept.append(line)
        return "\n".join(kept) or "No matches."


async def _touching(rules: list[Rule], deed: Deed) -> list[Rule]:
    def find() -> list[Rule]:
        return [rule for rule in rules if rule.touches(deed)]

    # Only a command is slow to judge. Other calls do not pause here, so that lanes start in the order of their calls.
    return await asyncio.to_thread(find) if rules and deed.commands else find()


def _tool_response(deed: Deed, result: Result) -> dict[str, Any]:
    """Return a result in the form in which Claude Code hands it to a hook."""
    response: dict[str, Any] = {"success": True, "stdout" if deed.commands else "content": result.text}
    if "file_path" in deed.call.input:
        response["filePath"] = deed.call.input["file_path"]
    return response
