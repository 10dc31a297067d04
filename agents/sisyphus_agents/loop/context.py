"""What an agent is told without asking: its prompt, the project's instructions and the state of things."""

import asyncio
import contextlib
import datetime
import itertools
import os
import platform
from pathlib import Path

from sisyphus_agents.catalog.agents import CATEGORY_AGENT
from sisyphus_agents.catalog.instructions import instruction_files
from sisyphus_agents.evidence.wanted import known_checks
from sisyphus_agents.loop.agent import Agent, Prefix
from sisyphus_agents.loop.runtime import Invocation, Runtime
from sisyphus_agents.protocol.errors import UsageError
from sisyphus_agents.protocol.limits import RESULT_BYTES
from sisyphus_agents.protocol.text import at_most, clip
from sisyphus_agents.tools.base import Result
from sisyphus_agents.tools.effects import Edits, Reads
from sisyphus_agents.workspace import git_status

_LISTED_FILES = 20


def build_prefix(runtime: Runtime, agent: Agent) -> Prefix:
    tools = [tool for tool in runtime.tools_of(agent.spec, as_lane=agent.is_lane).values() if tool.listed]
    names = [tool.name for tool in tools]
    lanes = runtime.lanes_of(agent.spec) if {"subagent", "workflow"} & set(names) else []
    system = runtime.catalog.system_prompt(
        agent.spec,
        model=agent.model,
        tools=names,
        lanes=lanes,
        categories=any(lane.name == CATEGORY_AGENT for lane in lanes),
        as_lane=agent.is_lane,
        category=agent.category,
    )
    if agent.spec.context != "none":
        agent.instructed.clear()
        place = f"Working folder: {agent.cwd} ({platform.system()})"
        system = "\n\n".join([system, place, *_own_instructions(runtime), *_unseen_instructions(agent, agent.cwd)])
    return Prefix(system, tuple(tool.schema() for tool in tools))


async def situation(runtime: Runtime, agent: Agent) -> str:
    """The facts that change, which therefore travel as a message."""
    git, checks = await asyncio.gather(git_status.status(runtime.config.places), _checks(runtime, agent))
    lines = [f"Date: {datetime.date.today()}", f"Git: {', '.join(filter(None, [git.branch, *git.notes]))}"]
    lines += [f"  {line}" for line in at_most(_LISTED_FILES, [f"{file.code} {file.path}" for file in git.files])]
    sandbox = runtime.state.configured and runtime.state.configured.sandbox
    how = "" if runtime.mode == "full" else "; commands are sandboxed" if sandbox else "; no sandbox, so commands ask"
    lines.append(f"Permissions: {runtime.mode}{how}")
    if checks:
        lines.append(f"Checks that the program runs from the project's root: {', '.join(checks)}")
    if agent.spec.context == "each-turn":
        planning = runtime.state.plan and runtime.state.plan.locks
        lines.append(f"Collaboration mode: {'plan (changes are locked)' if planning else 'default'}")
    if runtime.options.unattended:
        lines.append("No user is present: nobody can answer a question or grant a permission.")
    return "\n".join(lines)


async def _checks(runtime: Runtime, agent: Agent) -> list[str]:
    """So that whoever changes, plans or reviews things need not guess how the project is tested."""
    root = agent.workspace.root
    if agent.spec.access != "read-only" or agent.spec.allows("submit_plan") or agent.spec.allows("submit_review"):
        with contextlib.suppress(UsageError, OSError):  # reported when the checks are due
            known = await asyncio.to_thread(known_checks, runtime.config, root)
            return [
                f"`{clip(one.command, 300)}`" + f" in {one.folder}" * (one.folder != ".")
                for one in known
                if one.command
            ]
    return []


async def tell_nested_instructions(runtime: Runtime, invocation: Invocation, result: Result) -> Result:
    agent = invocation.agent
    for effect in invocation.effects if agent.spec.context != "none" else ():
        if isinstance(effect, Reads | Edits) and (path := effect.path.resolve()).is_relative_to(agent.workspace.root):
            for text in await asyncio.to_thread(_unseen_instructions, agent, path if path.is_dir() else path.parent):
                runtime.tell(agent.id, "context", text)
    return result


def _own_instructions(runtime: Runtime) -> list[str]:
    """The user's, for every project."""
    files = (runtime.config.places.config / "AGENTS.md", Path.home() / ".claude/CLAUDE.md")
    readable = (path for path in files if os.path.isfile(path) and os.access(path, os.R_OK))
    return [_instructions("The user's own instructions", path) for path in itertools.islice(readable, 1)]


def _unseen_instructions(agent: Agent, folder: Path) -> list[str]:
    root = agent.workspace.root
    files = [path for path in instruction_files(root, folder) if path not in agent.instructed]
    agent.instructed.update(files)
    return [
        _instructions(f"Project instructions from {path.relative_to(root)}", path)
        for path in files
        if not agent.workspace.secrets.is_secret(path)
    ]


def _instructions(heading: str, path: Path) -> str:
    text = path.read_text("utf-8-sig", errors="replace").strip()
    return f"# {heading}\n\n{clip(text, RESULT_BYTES, 'Read the file for the rest.')}"
