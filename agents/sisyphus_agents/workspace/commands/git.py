"""What a git command does: read, write to the repository, or reach a remote."""

import re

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
