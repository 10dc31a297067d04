"""Widens a command's policy into a guest's: the network and its own state are open, and its settings are not."""

import os
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from msgspec.structs import replace

from sisyphus_agents.config.files import write_atomically
from sisyphus_agents.config.paths import real_path
from sisyphus_agents.workspace.confinement import GuestAccess
from sisyphus_agents.workspace.sandbox.policy import Policy

# On many systems this is a link into /run, which the sandbox empties.
_NAME_SERVERS = Path("/etc/resolv.conf")
_ALWAYS_STATE = ("*.lock", "*.log", "*.jsonl")


def for_guest(policy: Policy, access: GuestAccess) -> Policy:
    """Return the policy for a guest. Raises OSError."""
    return _with_settings_protected(_opened(policy, access), access)


def inherited_variables(access: GuestAccess) -> dict[str, str]:
    """Return the variables of the guest's own vendor, secret or not."""
    return {name: value for name, value in os.environ.items() if _matches(name, access.variables)}


def _opened(policy: Policy, access: GuestAccess) -> Policy:
    """Return the policy with the network, the guest's own folders and its sign-in open."""
    folders = access.folders
    private = [folder / name for folder in folders for name in access.private if not (folder / name).is_symlink()]
    _make(folders, private, access.copied)
    copied = [file for file in access.copied if file.is_file() and not _is_in(file, access.closed)]
    own = (*folders, *copied)
    hidden = [path for path in policy.hidden if not _is_in(path, own) or _is_in(path, access.closed)]
    # Where the workspace is the home folder, a name that we protect in a project may be the guest's own folder.
    read_only = [path for path in policy.read_only if path == policy.root or path not in folders]
    return replace(
        policy,
        writable=(*policy.writable, *folders),
        read_only=(*read_only, *copied, real_path(_NAME_SERVERS)),
        hidden=tuple(hidden),
        private=tuple(private),
        copied=tuple(copied),
        network=True,
        loose_home=True,
    )


def _with_settings_protected(policy: Policy, access: GuestAccess) -> Policy:
    """Return the policy with the guest's settings read-only, also those that do not exist yet."""
    own = (*access.folders, *policy.copied)
    projects = {policy.root, *(path.parent for path in policy.reserved)}  # with the folders that were added
    protected = dict.fromkeys((*policy.reserved, *_settings(sorted(projects), access)))
    reserved = [path for path in protected if _is_in(path, policy.writable) and path not in own]
    read_only = [path for path in map(real_path, reserved) if _can_write(path, policy)]
    return replace(policy, read_only=(*policy.read_only, *read_only), reserved=tuple(reserved))


def _make(folders: Sequence[Path], private: Sequence[Path], copied: Sequence[Path]) -> None:
    """Make what is missing, since only what exists can be opened or covered."""
    for folder in (*folders, *private):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    for file in copied:
        if file.parent in folders and not os.path.lexists(file):
            write_atomically(file, b"{}\n", mode=0o600)


def _settings(projects: Sequence[Path], access: GuestAccess) -> list[Path]:
    """Return what the guest may run outside the sandbox later. A hook can have any name, so only state is left out."""
    state = (*_ALWAYS_STATE, *access.state, *access.private)
    found = [project / name for project in projects for name in access.project_settings]
    for folder in access.folders:
        found += [folder / name for name in access.settings]
        found += [path for path in folder.iterdir() if not _matches(path.name, state)]
    return found


def _can_write(path: Path, policy: Policy) -> bool:
    """Say whether a path needs protecting. One that is hidden must be left so, since a mount would show it again."""
    named = {*policy.hidden, *policy.writable}
    innermost = next((folder for folder in (path, *path.parents) if folder in named), None)
    return innermost is not None and innermost not in policy.hidden


def _matches(name: str, patterns: tuple[str, ...]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def _is_in(path: Path, folders: Sequence[Path]) -> bool:
    return any(path.is_relative_to(folder) for folder in folders)
