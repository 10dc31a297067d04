"""Runs the hooks of one event side by side, and reads what they decide."""

import asyncio
import json
import shlex
import tempfile
from dataclasses import dataclass, field
from typing import Any

from sisyphus_agents.features.hooks.settings import Hook
from sisyphus_agents.loop.agent import Agent, Outcome, Stop
from sisyphus_agents.loop.runtime import Runtime
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.errors import Refusal
from sisyphus_agents.protocol.text import clip, encodable, headline, printable
from sisyphus_agents.workspace.confinement import AS_THE_USER
from sisyphus_agents.workspace.shell import Finished

SAID_BYTES = 10_000
_STDOUT_BYTES = 4_000_000
_GUARDS = ("PreToolUse", "UserPromptSubmit")
_MODES = {"read-only": "plan", "ask": "default", "workspace": "acceptEdits", "full": "bypassPermissions"}


@dataclass
class HookOutput:
    """What the hooks of one event said between them."""

    blocks: list[str] = field(default_factory=list)
    asks: list[str] = field(default_factory=list)
    context: list[str] = field(default_factory=list)
    halts: list[str] = field(default_factory=list)
    rewrite: dict[str, Any] = field(default_factory=dict)

    def obey_halt(self) -> None:
        if self.halts:
            raise Stop(Outcome("interrupted", f"A hook stopped the work: {' '.join(self.halts)}"))


class Runner:
    def __init__(self, runtime: Runtime, hooks: list[Hook]) -> None:
        self._runtime, self._hooks = runtime, hooks
        self._warned: set[str] = set()

    def matching(self, event: str, *names: str) -> list[Hook]:
        return [hook for hook in self._hooks if hook.event == event and any(map(hook.matcher.search, names or [""]))]

    async def run(self, hooks: list[Hook], agent: Agent, **facts: Any) -> HookOutput:
        said, waited = HookOutput(), []
        for hook in {hook.command: hook for hook in hooks}.values():
            if hook.background:
                self._runtime.spawn(self._run(hook, agent, facts, HookOutput()))
            else:
                waited.append(self._run(hook, agent, facts, said))
        await asyncio.gather(*waited)
        return said

    async def inform(self, event: str, subject: str, agent: Agent, **facts: Any) -> HookOutput:
        """For an event that no hook can block, so that the user is told of an objection."""
        said = await self.run(self.matching(event, subject), agent, **facts)
        for text in said.blocks:
            self._runtime.emit(ev.Notice(f"A {event} hook says: {text}", "warning", agent.id))
        return said

    async def _run(self, hook: Hook, agent: Agent, facts: dict[str, Any], said: HookOutput) -> None:
        """Run one hook, and add what it decides to `said`. Exit code 2 blocks; any other failure is only a warning."""
        try:
            done, stdout = await self._execute(hook, agent, facts)
        except Refusal as refusal:
            self._warn(hook, agent, facts, f"could not run ({headline(str(refusal), 200)})")
            return
        reply = _object(stdout)
        self._read(reply or {}, agent, said)
        if done.exit_code == 2:
            reason = done.output or ("" if reply else stdout)
            said.blocks.append(_text(reason) or "It gave no reason.")
        elif done.timed_out:
            self._warn(hook, agent, facts, f"was ended after {hook.timeout:g} s")
        elif reply is None and (problem := _read_plain_output(hook, done, stdout, said)):
            self._warn(hook, agent, facts, problem)

    async def _execute(self, hook: Hook, agent: Agent, facts: dict[str, Any]) -> tuple[Finished, str]:
        """Return how a hook's command ended, with its standard error as the output, and its standard output."""
        runtime = self._runtime
        given = {
            "session_id": runtime.journal.path.stem,
            "transcript_path": str(runtime.journal.path),
            "cwd": str(agent.cwd),
            "permission_mode": _MODES[runtime.mode],
            "hook_event_name": hook.event,
            **({"agent_id": agent.id, "agent_type": agent.spec.name} if agent.is_lane else {}),
            **facts,
        }
        # The shell joins the two streams, and here each has a meaning of its own.
        with tempfile.NamedTemporaryFile(prefix="sisyphus-hook-") as stdout:
            done = await agent.workspace.shell.run(
                f"exec >{shlex.quote(stdout.name)}; {hook.command}",
                cwd=agent.cwd,
                confinement=AS_THE_USER,
                timeout=hook.timeout,
                owner="hooks",
                stdin=json.dumps(given, ensure_ascii=False, separators=(",", ":")).encode(errors="replace") + b"\n",
                env={"CLAUDE_PROJECT_DIR": str(runtime.workspace.root)},
            )
            return done, stdout.read(_STDOUT_BYTES).decode("utf-8-sig", errors="replace").strip()

    def _read(self, reply: dict[str, Any], agent: Agent, said: HookOutput) -> None:
        """Add a hook's JSON reply to `said`. An "allow" is not read, since only the gate grants anything."""
        fields = _flattened(reply)
        decisions = {_text(fields.get(key)).lower() for key in ("permissionDecision", "decision")}
        reason = _text(fields.get("permissionDecisionReason") or fields.get("reason")) or "It gave no reason."
        if decisions & {"deny", "block"}:
            said.blocks.append(reason)
        elif decisions & {"ask", "defer"}:
            said.asks.append(reason)
        if fields.get("continue") is False:
            said.halts.append(_text(fields.get("stopReason")) or reason)
        if context := _text(fields.get("additionalContext")):
            said.context.append(context)
        if isinstance(fields.get("updatedInput"), dict):
            said.rewrite |= fields["updatedInput"]
        if message := _text(fields.get("systemMessage")):
            self._runtime.emit(ev.Notice(message, "info", agent.id))

    def _warn(self, hook: Hook, agent: Agent, facts: dict[str, Any], what: str) -> None:
        """A guard's failure lets something through, so it is told each time."""
        if hook.event in _GUARDS and not hook.background:
            subject = f"{facts['tool_name']} call" if "tool_name" in facts else "message"
            outcome = f"this {subject} got past it unchecked."
        elif hook.command in self._warned:
            return
        else:
            self._warned.add(hook.command)
            outcome = "it had no say. This is said once."
        text = f"The {hook.event} hook `{headline(hook.command)}` {what}, so {outcome}"
        self._runtime.emit(ev.Notice(encodable(text), "warning", agent.id))


def _flattened(reply: dict[str, Any]) -> dict[str, Any]:
    """Return a reply's fields at one level, though some events nest them."""
    specific = reply.get("hookSpecificOutput")
    fields = reply | (specific if isinstance(specific, dict) else {})
    decision = fields.get("decision")
    if isinstance(decision, dict):  # as PermissionRequest has it
        fields |= {"decision": decision.get("behavior"), "reason": decision.get("message")}
        if decision.get("interrupt") is True:
            fields["continue"] = False
    return fields


def _read_plain_output(hook: Hook, done: Finished, stdout: str, said: HookOutput) -> str:
    """Take output that is no JSON as context, where the event allows that. Return what went wrong, if anything."""
    if done.exit_code != 0:
        last = headline((done.output.strip().splitlines() or ["no message"])[-1], 200)
        return f"failed with exit code {done.exit_code} ({last}; only code 2 blocks)"
    if stdout and hook.event in ("UserPromptSubmit", "SessionStart"):
        said.context.append(_text(stdout))
    elif '"decision"' in stdout or '"permissionDecision"' in stdout:
        return "printed a decision that is not one valid JSON object"
    return ""


def _object(printed: str) -> dict[str, Any] | None:
    try:
        found = json.loads(printed, strict=False)
    except (ValueError, RecursionError):
        return None
    return found if isinstance(found, dict) else None


def _text(value: object) -> str:
    return clip(printable(encodable(str(value or ""))).strip(), SAID_BYTES)
