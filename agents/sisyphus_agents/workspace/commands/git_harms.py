"""Knows which git commands destroy work, and what each of them destroys."""

import re
from collections.abc import Callable
from typing import NamedTuple

from sisyphus_agents.workspace.commands import git
from sisyphus_agents.workspace.commands.words import CommandArguments, ShellCall, Word

_DISCARDS_CHANGES = "discards uncommitted changes"
_DELETES_UNTRACKED = "deletes untracked files"
_DELETES_STASH = "deletes stashed work"
_DISTURBS_LANES = "moves changes that other agents may be working on"
_OVERWRITES_BRANCH = "can overwrite a branch"
_DELETES_BRANCH = "deletes a branch"
_OVERWRITES_REMOTE = "overwrites history on the remote"
_DELETES_REMOTE_BRANCH = "deletes a remote branch"
_REWRITES_HISTORY = "rewrites history"
_DELETES_RECOVERY = "deletes the means to recover lost commits"

_OPTIONS_WITH_VALUE = {
    "commit": ("-m", "-F", "-C", "-c", "--message", "--file"),
    "clean": ("-e", "--exclude"),
    "checkout": ("-b", "-B", "--orphan"),
    "switch": ("-c", "-C"),
    "restore": ("-s", "--source"),
    "push": ("-o", "--push-option"),
}


class _Use(NamedTuple):
    """Says how a subcommand is called, and by whom."""

    arguments: CommandArguments
    in_lane: bool
    is_path: Callable[[Word], bool]  # tells a file's name from a branch's or a commit's

    @property
    def first_operand(self) -> str:
        return self.arguments.operands[0].text if self.arguments.operands else ""

    def has(self, *options: str) -> bool:
        return self.arguments.has(*options)

    def has_operand_starting(self, mark: str) -> bool:
        return any(operand.text.startswith(mark) for operand in self.arguments.operands)


class _Rule(NamedTuple):
    harm: str
    applies: Callable[[_Use], bool] = lambda use: True


def _resets_to_another_commit(use: _Use) -> bool:
    """`git reset X` moves the branch if X is a commit, and only unstages X if it is a file."""
    if len(use.arguments.paths) != 1 or use.first_operand in ("", "HEAD", "@"):
        return False
    if use.has("--soft", "--keep") or re.search(r"[~^]|@\{", use.first_operand):
        return True
    return not use.is_path(use.arguments.paths[0])


def _checks_out_over_files(use: _Use) -> bool:
    """`git checkout` overwrites changed files when it is forced, or is given files and not just a branch."""
    operands = use.arguments.operands
    if use.has("-f", "--force", "-p", "--patch", "--ours", "--theirs", "--pathspec-from-file"):
        return True
    if use.arguments.after_dashes or len(operands) > 1:
        return True
    return bool(operands) and not use.has("-b", "-B") and use.is_path(operands[0])


def _forces_working_files(use: _Use) -> bool:
    return use.has("-f", "--force") and not use.has("--cached")


def _forces_whole_checkout(use: _Use) -> bool:
    return use.first_operand in ("remove", "deinit", "update") and use.has("-f", "--force")


def _expires_commits(use: _Use) -> bool:
    return use.first_operand in ("expire", "delete") or use.has("--prune")


# Of a subcommand's rules, the first that applies names the harm.
_RULES = {
    "branch": [
        _Rule(_DELETES_BRANCH, lambda use: use.has("-d", "-D", "--delete")),
        _Rule(_OVERWRITES_BRANCH, lambda use: use.has("-f", "--force", "-M", "-C")),
    ],
    "checkout": [
        _Rule(_DISCARDS_CHANGES, _checks_out_over_files),
        _Rule(_OVERWRITES_BRANCH, lambda use: use.has("-B", "-C")),
    ],
    "checkout-index": [_Rule(_DISCARDS_CHANGES, _forces_working_files)],
    "clean": [_Rule(_DELETES_UNTRACKED, lambda use: not use.has("-n", "--dry-run") or use.has("--no-dry-run"))],
    "commit": [_Rule(_REWRITES_HISTORY, lambda use: use.has("--amend"))],
    "filter-branch": [_Rule(_REWRITES_HISTORY)],
    "filter-repo": [_Rule(_REWRITES_HISTORY)],
    "gc": [_Rule(_DELETES_RECOVERY, _expires_commits)],
    "prune": [_Rule(_DELETES_RECOVERY)],
    "push": [
        _Rule(_OVERWRITES_REMOTE, lambda use: use.has("-f", "--force-with-lease", "--mirror")),
        _Rule(_OVERWRITES_REMOTE, lambda use: use.has_operand_starting("+")),
        _Rule(_DELETES_REMOTE_BRANCH, lambda use: use.has("-d", "--delete", "--prune")),
        _Rule(_DELETES_REMOTE_BRANCH, lambda use: use.has_operand_starting(":")),
    ],
    "read-tree": [_Rule(_DISCARDS_CHANGES, lambda use: use.has("--reset"))],
    "rebase": [
        _Rule(_REWRITES_HISTORY, lambda use: not use.has("--continue", "--abort", "--quit", "--show-current-patch")),
    ],
    "reflog": [_Rule(_DELETES_RECOVERY, _expires_commits)],
    "reset": [
        _Rule(_DISCARDS_CHANGES, lambda use: use.has("--hard", "--merge")),
        _Rule(_REWRITES_HISTORY, _resets_to_another_commit),
    ],
    "restore": [_Rule(_DISCARDS_CHANGES, lambda use: use.has("-W", "--worktree") or not use.has("-S", "--staged"))],
    "rm": [_Rule(_DISCARDS_CHANGES, _forces_working_files)],
    "stash": [
        _Rule(_DELETES_STASH, lambda use: use.first_operand in ("drop", "clear")),
        _Rule(_DISTURBS_LANES, lambda use: use.in_lane and use.first_operand not in ("list", "show")),
    ],
    "submodule": [_Rule(_DISCARDS_CHANGES, _forces_whole_checkout)],
    "switch": [
        _Rule(_OVERWRITES_BRANCH, lambda use: use.has("-B", "-C")),
        _Rule(_DISCARDS_CHANGES, lambda use: use.has("-f", "--force-create", "--discard-changes")),
    ],
    "update-ref": [_Rule(_REWRITES_HISTORY)],
    "worktree": [_Rule(_DISCARDS_CHANGES, _forces_whole_checkout)],
}


def destruction(call: ShellCall, in_lane: bool, is_path: Callable[[Word], bool]) -> str | None:
    """Return what a git command would destroy, as a phrase that follows its name, or None if it is harmless."""
    subcommand, words = git.split(call)
    arguments = CommandArguments.split(words, _OPTIONS_WITH_VALUE.get(subcommand, ()))
    use = _Use(arguments, in_lane, is_path)
    for rule in _RULES.get(subcommand, ()):
        if rule.applies(use):
            return rule.harm
    return None
