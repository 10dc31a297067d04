"""Makes a deny rule hold for a command that reads files without naming them."""

import asyncio
import re
import subprocess
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from sisyphus_agents.git.run import git as run_git
from sisyphus_agents.loop.decisions import PermissionContext
from sisyphus_agents.protocol.errors import Refusal
from sisyphus_agents.tools.effects import Runs
from sisyphus_agents.workspace.commands import git, reach
from sisyphus_agents.workspace.commands.words import ShellScript
from sisyphus_agents.workspace.confinement import Confinement
from sisyphus_agents.workspace.denied import MOST_HIDDEN

_HASH = re.compile(r"[0-9a-fA-F]{4,64}")


async def keep_from_denied(
    script: ShellScript, read_only: bool, granted: Confinement, effect: Runs, context: PermissionContext
) -> Confinement:
    """Return a confinement under which a command that searches files cannot show denied ones. Raises Refusal.

    Only the sandbox can leave files out of a search, and not even it can hide what git's history holds.
    """
    workspace = context.workspace
    if not workspace.secrets.denied.scopes:
        return granted
    from_history = await asyncio.to_thread(_shows_from_history, script, context.cwd)
    if not from_history and not await asyncio.to_thread(reach.searches, script, context.cwd):
        return granted
    denied = await asyncio.to_thread(workspace.secrets.denied.find, workspace.root, searching=True)
    if not denied:
        return granted
    has_sandbox = bool(await workspace.shell.sandbox())
    can_hide = has_sandbox and not from_history and len(denied) <= MOST_HIDDEN
    if can_hide and (hiding := _hiding_denied(granted, effect, read_only)):
        return hiding
    reached = await asyncio.to_thread(_within_reach, denied, script, context.cwd)
    if not reached:
        return granted
    alone = ", or run the search as a command of its own" if has_sandbox and not read_only else ""
    raise Refusal(
        f"Refused: this could show {context.show(reached[0])}, which the user's settings deny. "
        f"Name the files, or use the grep tool{alone}."
    )


def _hiding_denied(granted: Confinement, effect: Runs, read_only: bool) -> Confinement | None:
    """Return a sandbox that hides the denied files, or None for a command that needs its rights outside one."""
    if granted.sandboxed:
        # A line that is typed into an open terminal keeps that terminal's sandbox.
        return granted if effect.typed else replace(granted, searches=True)
    return Confinement(secrets=granted.secrets, searches=True) if read_only else None


def _within_reach(denied: Sequence[Path], script: ShellScript, cwd: Path) -> list[Path]:
    near = [folder.resolve() for folder in (cwd, *reach.opened(script, cwd))]
    return [path for path in denied if any(path.is_relative_to(folder) for folder in near)]


def _shows_from_history(script: ShellScript, cwd: Path) -> bool:
    shows_binary = any(call.program == "git" and git.shows_binary(call) for call in script.calls)
    return shows_binary or _shows_by_hash(script, cwd)


def _shows_by_hash(script: ShellScript, cwd: Path) -> bool:
    """A file or a folder that git is given by its hash has no path for a rule to match."""
    words = [word for call in script.calls if call.program == "git" for word in call.texts]
    if not (hashes := "".join(f"{word}\n" for word in words if _HASH.fullmatch(word))):
        return False
    try:
        kinds = run_git(cwd, "cat-file", "--batch-check=%(objecttype) %(objectsize)", feed=hashes.encode(), timeout=10)
    except (OSError, subprocess.TimeoutExpired):
        return False
    return bool(re.search(rb"(?m)^(?:blob|tree) [1-9]", kinds))  # the empty tree shows nothing
