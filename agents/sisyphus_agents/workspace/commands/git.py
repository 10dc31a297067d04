"""What a git command does: read, write to the repository, reach a remote, or destroy work."""

import re
from collections.abc import Callable

from sisyphus_agents.workspace.commands.words import CommandArguments, ShellCall, Word

_GLOBAL_VALUED = ("-C", "-c", "--git-dir", "--work-tree", "--namespace", "--config-env")
_LISTERS = {
    *("status", "ls-files", "ls-tree", "rev-parse", "check-ignore", "merge-base", "show-ref", "for-each-ref"),
    *("name-rev", "count-objects", "version"),
}
_VIEWERS = {"diff", "log", "show", "blame", "grep", "shortlog", "rev-list", "cat-file", "diff-tree", "describe"}
# Subcommands that read only in these forms, with their arguments joined by spaces.
_FILTER = r"--(show-current|all|remotes|verbose|no-color|(sort|format)=\S+|(no-)?(contains|merged)( [^-\s]\S*)?)"
_READING_FORMS = {
    "branch": rf"((-[arv]+|{_FILTER}) )*((-l|--list) ([^-\s]\S* )*)?",
    "tag": rf"((-n\d*|{_FILTER}) )*((-l|--list) (([^-\s]|--sort=)\S* )*)?",
    "remote": r"(-v |--verbose |get-url \w+ )?",
    "stash": r"(list|show) .*",
    "worktree": r"list .*",
    "reflog": r"(show .*|((-n )?-?\d+ |--(oneline|all|date=\S+) )*)",
    "config": r"(--(global|local|show-origin) )*(-l |--list |list |(--get |--get-all |get )?\w+\.[\w.-]+ )",
    "submodule": r"(status )?",
}
_WRITERS = {
    *("add", "am", "bisect", "branch", "checkout", "cherry-pick", "commit", "config", "gc", "merge", "mv", "notes"),
    *("rebase", "reflog", "remote", "reset", "restore", "revert", "rm", "sparse-checkout", "stage", "stash", "switch"),
    *("tag", "update-index", "update-ref", "worktree", "init", "filter-branch", "filter-repo", "prune", "read-tree"),
    *("clone", "fetch", "ls-remote", "pull", "push", "submodule"),
}
# Options that run a program or write a file of the caller's choice.
_ESCAPES = ("--output", "--ext-diff", "--open-files-in-pager", "--help", "--exec", "--upload-pack", "--receive-pack")
_VALUED = {
    "commit": ("-m", "-F", "-C", "-c", "--message", "--file"),
    "clean": ("-e", "--exclude"),
    "checkout": ("-b", "-B", "--orphan"),
    "switch": ("-c", "-C"),
    "restore": ("-s", "--source"),
    "push": ("-o", "--push-option"),
}


def simplified(call: ShellCall) -> ShellCall:
    """Without --no-pager, and with each -C as a change of folder."""
    words, trail = list(call.words), call.trail
    while len(words) > 2 and words[1].text in ("-C", "--no-pager", "-P"):
        if words.pop(1).text == "-C":
            trail += (words.pop(1),)
    return ShellCall(tuple(words), trail)


def split(call: ShellCall) -> tuple[str, tuple[Word, ...]]:
    """The subcommand and its arguments."""
    rest = iter(call.arguments)
    for word in rest:
        if not word.text.startswith("-"):
            return word.text, tuple(rest)
        if word.text in _GLOBAL_VALUED:
            next(rest, None)
    return "", ()


def may_be_alias(name: str) -> bool:
    return bool(name) and not any(name in names for names in (_LISTERS, _VIEWERS, _READING_FORMS, _WRITERS))


def only_reads(call: ShellCall) -> bool:
    return _reads(*split(call)) and not escapes(call) and not any(word.may_hide_option for word in call.arguments)


def _reads(name: str, words: tuple[Word, ...]) -> bool:
    if name in _READING_FORMS:
        joined = "".join(re.sub(r"\s", "_", word.text or "_") + " " for word in words)
        return re.fullmatch(_READING_FORMS[name], joined) is not None
    return name in _LISTERS or name in _VIEWERS


def escapes(call: ShellCall) -> bool:
    """Whether its options make it do more than its subcommand suggests."""
    name, words = split(call)
    if len(words) + 2 != len(call.words):
        return True
    # Word by word, since `--` may be the value of the option before it.
    options = CommandArguments.split([word for word in words if word.text.startswith("-") and word.text != "--"])
    short = {"grep": ("-O",), "rebase": ("-x",), "clone": ("-u", "-c", "--config", "--template")}.get(name, ())
    return options.has(*_ESCAPES, *short) or any(word.text.startswith("ext::") for word in words)


def is_bounded(call: ShellCall) -> bool:
    return not escapes(call) and split(call)[0] not in ("config", "bisect", "submodule", "difftool", "mergetool")


def shows_contents(call: ShellCall) -> bool:
    return split(call)[0] not in _LISTERS


def shows_binary(call: ShellCall) -> bool:
    """Whether it prints stored files that it does not name, even those that git takes for binary."""
    name, words = split(call)
    if name in ("archive", "format-patch", "fast-export"):
        return True
    options = {word.text for word in words}
    if name == "grep" and CommandArguments.split(words, ("-e", "-f")).has("-a", "--text"):
        return True
    return name in (*_VIEWERS, "stash") and not options.isdisjoint(("-a", "--text", "--binary", "--batch"))


def sweeps(call: ShellCall) -> bool:
    name, words = split(call)
    outside = any(re.match(r"[/~]|(.*/)?\.\.(/|$)|--no-index", word.text) for word in words)
    return name == "grep" or (name == "diff" and outside)


def needs_host(call: ShellCall) -> bool:
    name, words = split(call)
    if name == "apply":
        return CommandArguments.split(words).has("--cached", "--index", "--3way", "-3")
    return name in _WRITERS and not _reads(name, words) and [word.text for word in words] not in (["-h"], ["--help"])


def destruction(call: ShellCall, in_lane: bool, is_path: Callable[[Word], bool]) -> str | None:
    """What it would destroy, as a phrase that follows the command's name."""
    name, words = split(call)
    arguments = CommandArguments.split(words, _VALUED.get(name, ()))
    has, operands = arguments.has, [word.text for word in arguments.operands]
    action = operands[0] if operands else ""
    discards, rewrites = "discards uncommitted changes", "rewrites history"
    match name:
        case "reset" if has("--hard", "--merge"):
            return discards
        case "reset" if len(arguments.paths) == 1 and action not in ("", "HEAD", "@"):
            moves = has("--soft", "--keep") or re.search(r"[~^]|@\{", action) or not is_path(arguments.paths[0])
            return rewrites if moves else None
        case "clean" if not has("-n", "--dry-run") or has("--no-dry-run"):
            return "deletes untracked files"
        case "restore" if has("-W", "--worktree") or not has("-S", "--staged"):
            return discards
        case "checkout" if has("-f", "--force", "-p", "--patch", "--ours", "--theirs", "--pathspec-from-file"):
            return discards
        case "checkout" if arguments.after_dashes or len(operands) > 1:
            return discards
        case "checkout" if operands and not has("-b", "-B") and is_path(arguments.operands[0]):
            return discards
        case "checkout" | "switch" if has("-B", "-C"):
            return "can overwrite a branch"
        case "switch" if has("-f", "--force-create", "--discard-changes"):
            return discards
        case "rm" | "checkout-index" if has("-f", "--force") and not has("--cached"):
            return discards
        case "read-tree" if has("--reset"):
            return discards
        case "worktree" | "submodule" if action in ("remove", "deinit", "update") and has("-f", "--force"):
            return discards
        case "stash" if action in ("drop", "clear"):
            return "deletes stashed work"
        case "stash" if in_lane and action not in ("list", "show"):
            return "moves changes that other agents may be working on"
        case "push" if has("-f", "--force-with-lease", "--mirror") or any(ref.startswith("+") for ref in operands):
            return "overwrites history on the remote"
        case "push" if has("-d", "--delete", "--prune") or any(ref.startswith(":") for ref in operands):
            return "deletes a remote branch"
        case "branch" if has("-d", "-D", "--delete"):
            return "deletes a branch"
        case "branch" if has("-f", "--force", "-M", "-C"):
            return "can overwrite a branch"
        case "commit" if has("--amend"):
            return rewrites
        case "rebase" if not has("--continue", "--abort", "--quit", "--show-current-patch"):
            return rewrites
        case "filter-branch" | "filter-repo" | "update-ref":
            return rewrites
        case "reflog" | "gc" | "prune" if name == "prune" or action in ("expire", "delete") or has("--prune"):
            return "deletes the means to recover lost commits"
    return None
