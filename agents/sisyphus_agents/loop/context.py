"""What an agent is told without asking: its prompt, the project's instructions and the state of things."""

import asyncio
import contextlib
import datetime

from sisyphus_agents.checks.spec import known_checks
from sisyphus_agents.config.paths import seen_from
from sisyphus_agents.loop.agent import Agent
from sisyphus_agents.loop.instructions import Instruction, Instructions
from sisyphus_agents.loop.runtime import Invocation, Runtime
from sisyphus_agents.project.python_environments import find_environment
from sisyphus_agents.protocol.errors import UsageError
from sisyphus_agents.protocol.limits import RESULT_BYTES
from sisyphus_agents.protocol.text import at_most, clip, encodable, printable
from sisyphus_agents.tools.base import Result
from sisyphus_agents.tools.effects import Edits, Reads
from sisyphus_agents.workspace import git_status
from sisyphus_agents.workspace.files.outline import outline

_LISTED_FILES = 20


def instructions(runtime: Runtime, agent: Agent) -> list[str]:
    """Those that hold in its working folder."""
    agent.instructed.clear()
    finder = Instructions(runtime.config, agent.workspace.secrets, agent.workspace.root)
    return _unseen(runtime, agent, finder.applying(agent.cwd), finder.faults)


async def situation(runtime: Runtime, agent: Agent) -> str:
    """Return the facts that change, such as the date and git's state, which therefore travel as a message."""
    git, checks, project = await asyncio.gather(
        git_status.status(runtime.config.places, with_commits=False),
        _checks(runtime, agent),
        asyncio.to_thread(_project, runtime, agent),
    )
    lines = [f"Date: {datetime.date.today()}", f"Git: {', '.join(filter(None, [git.branch, *git.notes]))}"]
    lines += [f"  {line}" for line in at_most(_LISTED_FILES, [f"{file.code} {file.path}" for file in git.files])]
    lines += [*project, _permissions(runtime)]
    if folders := runtime.config.added_to(agent.workspace.root):
        lines.append(f"Also part of the workspace: {', '.join(map(str, folders))}")
    if checks:
        lines.append(f"Checks that the program runs from the project's root: {', '.join(checks)}")
    if "propose_check" in runtime.tools_of(agent.spec, as_lane=agent.is_lane) and not agent.is_guest:
        lines.append(f"{'If those are wrong' if checks else 'No check was found. To offer one'}: `propose_check`.")
    return "\n".join(lines + _collaboration(runtime, agent))


def _permissions(runtime: Runtime) -> str:
    if runtime.mode == "full":
        return "Permissions: full"
    if runtime.state.configured and runtime.state.configured.sandbox:
        return f"Permissions: {runtime.mode}; commands are sandboxed"
    return f"Permissions: {runtime.mode}; no sandbox, so commands ask"


def _collaboration(runtime: Runtime, agent: Agent) -> list[str]:
    """Say whether plan mode is on, and whether a user is there to answer."""
    lines = []
    planning = runtime.state.plan and runtime.state.plan.locks
    if agent.spec.context == "each-turn" or (planning and not agent.is_lane):
        lines.append(f"Collaboration mode: {'plan (changes are locked)' if planning else 'default'}")
    if runtime.asker.nobody_answers:
        lines.append("No user is present: nobody can answer a question or grant a permission.")
    elif not runtime.asker.is_attended:
        lines.append("The user is away: a question or a permission waits until they are back.")
    return lines


def _project(runtime: Runtime, agent: Agent) -> list[str]:
    """What it would otherwise spend its first requests on."""
    if runtime.thread(agent).history or not agent.spec.allows("read"):
        return []
    root, lines = agent.workspace.root, outline(agent.workspace.root)
    lines = ["The top of the project:", *(f"  {line}" for line in lines)] if lines else []
    if (venv := find_environment(root, agent.cwd)) and agent.spec.allows("bash"):
        version = next((one.parent.name for one in venv.glob("lib/*/site-packages")), "python")
        lines.append(f"The environment {seen_from(root, venv)} ({version}) is active: its programs are on PATH.")
    return lines


async def _checks(runtime: Runtime, agent: Agent) -> list[str]:
    """So that whoever changes, plans or reviews things need not guess how the project is tested."""
    root = agent.workspace.root
    if agent.spec.access != "read-only" or agent.spec.allows("submit_plan") or agent.spec.allows("submit_review"):
        with contextlib.suppress(UsageError, OSError):  # reported when the checks are due
            known = await asyncio.to_thread(known_checks, runtime.config, root, parts_too=True)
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
            finder = Instructions(runtime.config, agent.workspace.secrets, agent.workspace.root)
            found = await asyncio.to_thread(finder.applying, *((path, None) if path.is_dir() else (path.parent, path)))
            for text in _unseen(runtime, agent, found, finder.faults):
                runtime.tell(agent.id, "context", text)
    return result


def _unseen(runtime: Runtime, agent: Agent, found: list[Instruction], faults: list[str]) -> list[str]:
    """Each as the agent is to read it. The user hears of any that does not arrive as written."""
    texts, most = [], max(RESULT_BYTES, runtime.window(agent.current_model))  # over a quarter of the window
    for one in found:
        if one.path not in agent.instructed and one.text:
            agent.instructed.add(one.path)
            texts.append(encodable(f"# {one.heading}\n\n{clip(one.text, most, f'Read {one.path} for the rest.')}"))
            if len(one.text.encode()) > most:
                news = f"{one.path} is too long for the window of {agent.current_model}, so its middle is left out."
                faults = [*faults, f"{news} Keep it under {most:,} bytes."]
    for fault in faults:
        runtime.warn_once(printable(encodable(fault)))
    return texts
