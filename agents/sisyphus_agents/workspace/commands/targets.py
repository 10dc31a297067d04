"""The paths that a command shows it will delete or write."""

from itertools import pairwise, takewhile

from sisyphus_agents.workspace.commands.words import CommandArguments, ShellCall, ShellScript, Target, Word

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
    arguments = CommandArguments.split(call.arguments, CHANGERS.get(call.program, ()))
    paths, trail = arguments.paths, call.trail
    match call.program:
        case "rm" | "unlink":
            return [Target(path, trail, "delete") for path in paths]
        case "touch" | "mkdir":
            return [Target(path, trail, "add") for path in paths]
        case "tee" | "truncate" | "shred":
            return [Target(path, trail, "add" if arguments.has("-a", "--append") else "overwrite") for path in paths]
        case "sed" if arguments.has("-i", "--in-place"):
            files = [path for path in paths if path.text]  # macOS takes an empty suffix
            return [Target(path, trail, "overwrite") for path in files[0 if arguments.has(*CHANGERS["sed"]) else 1 :]]
        case "dd":
            return [Target(Word(p.text[3:], p.kind), trail, "overwrite") for p in paths if p.text.startswith("of=")]
        case "sort" | "curl":
            return [Target(path, trail, "overwrite") for path in _values(call, "-o", "--output")]
        case "cp" | "mv" | "ln" | "install" if paths:
            *sources, destination = (*paths, *_values(call, "-t"))
            keeps = not arguments.has("-f", "--force") if call.program == "ln" else arguments.has("-n", "--no-clobber")
            return [Target(destination, trail, "add" if keeps else "overwrite", tuple(sources))]
        case "find" if "-delete" in call.texts or ("-exec", "rm") in pairwise(call.texts):
            roots = list(takewhile(lambda word: word.text[:1] not in "-(!", call.arguments)) or [Word(".")]
            if not (names := _values(call, "-name", "-iname")):
                return [] if "-empty" in call.texts else [Target(root, trail, "delete") for root in roots]
            return [Target(Word(f"{r.text}/**/{n.text}", "glob"), trail, "delete") for r in roots for n in names]
    return []


def _values(call: ShellCall, *options: str) -> list[Word]:
    return [value for option, value in pairwise(call.arguments) if option.text in options]
