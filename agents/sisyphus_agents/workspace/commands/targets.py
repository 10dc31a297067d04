"""The paths that a command shows it will delete or write."""

from collections.abc import Sequence
from itertools import pairwise, takewhile

from sisyphus_agents.workspace.commands.words import CommandArguments, PathChange, ShellCall, ShellScript, Target, Word

# The programs, each with its options that take a value.
CHANGERS = {
    "rm": (),
    "unlink": (),
    "shred": ("-n", "-s"),
    "truncate": ("-s", "-r", "--size"),
    "tee": (),
    "touch": ("-d", "-r", "-t"),
    "mkdir": ("-m",),
    "cp": ("-t", "-S"),
    "mv": ("-t", "-S"),
    "ln": ("-t", "-S"),
    "install": ("-t", "-m", "-o", "-g"),
    "sed": ("-e", "-f", "--expression", "--file"),
    "dd": (),
    "sort": ("-o",),
    "curl": ("-o",),
}


def targets(script: ShellScript) -> list[Target]:
    return [*script.outputs, *(target for call in script.calls for target in _changed_by(call))]


def _changed_by(call: ShellCall) -> list[Target]:
    """Return the paths that a call of a well-known program deletes, overwrites or adds to. Other programs have none."""
    arguments = CommandArguments.split(call.arguments, CHANGERS.get(call.program, ()))
    how: PathChange = "overwrite"
    paths: Sequence[Word] = arguments.paths
    match call.program:
        case "rm" | "unlink":
            how = "delete"
        case "touch" | "mkdir":
            how = "add"
        case "tee" | "truncate" | "shred":
            if arguments.has("-a", "--append"):
                how = "add"
        case "sed":
            paths = _edited_by_sed(arguments)
        case "dd":
            paths = [Word(word.text.removeprefix("of="), word.kind) for word in paths if word.text.startswith("of=")]
        case "sort" | "curl":
            paths = _values(call, "-o", "--output")
        case "find":
            how = "delete"
            paths = _deleted_by_find(call)
        case "cp" | "mv" | "ln" | "install" if paths:
            return [_destination(call, arguments)]
        case _:
            return []
    return [Target(path, call.trail, how) for path in paths]


def _edited_by_sed(arguments: CommandArguments) -> list[Word]:
    if not arguments.has("-i", "--in-place"):
        return []
    operands = [path for path in arguments.paths if path.text]  # macOS takes an empty suffix
    script_is_in_option = arguments.has(*CHANGERS["sed"])
    return operands if script_is_in_option else operands[1:]


def _deleted_by_find(call: ShellCall) -> list[Word]:
    """Return a pattern for each name that it deletes, or the folders that it searches if it goes by no name."""
    if "-delete" not in call.texts and ("-exec", "rm") not in pairwise(call.texts):
        return []
    roots = list(takewhile(lambda word: word.text[:1] not in "-(!", call.arguments)) or [Word(".")]
    if names := _values(call, "-name", "-iname"):
        return [Word(f"{root.text}/**/{name.text}", "glob") for root in roots for name in names]
    return [] if "-empty" in call.texts else roots


def _destination(call: ShellCall, arguments: CommandArguments) -> Target:
    """Return where a copy, move or link goes: to the value of -t, or else to the last path."""
    *sources, destination = (*arguments.paths, *_values(call, "-t"))
    overwrites = arguments.has("-f", "--force") if call.program == "ln" else not arguments.has("-n", "--no-clobber")
    return Target(destination, call.trail, "overwrite" if overwrites else "add", tuple(sources))


def _values(call: ShellCall, *options: str) -> list[Word]:
    return [value for option, value in pairwise(call.arguments) if option.text in options]
