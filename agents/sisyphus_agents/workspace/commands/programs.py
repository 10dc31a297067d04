"""What a call to a well-known program does, going by programs.toml."""

import re
import tomllib
from functools import cache
from itertools import dropwhile
from pathlib import Path

import msgspec

from sisyphus_agents.workspace.commands import git
from sisyphus_agents.workspace.commands.words import CommandArguments, ShellCall, Word

_UV_FLAGS = ("--frozen", "--locked", "--no-sync", "--offline", "-q", "--quiet")


class _Limits(msgspec.Struct, forbid_unknown_fields=True):
    options: str = ""
    needs_option: bool = False
    first: str | None = None
    operands: int | None = None
    lists: bool = False


class Known(msgspec.Struct, forbid_unknown_fields=True):
    listers: set[str]
    viewers: set[str]
    sweepers: set[str]
    versioned: set[str]
    shells: set[str]
    launchers: set[str]
    runners: set[str]
    interpreters: str
    unbounded: set[str]
    clients: set[str]
    modules: set[str]
    dispatchers: set[str]
    groups: set[str]
    installers: dict[str, list[str]]
    limited: dict[str, _Limits]


@cache
def known() -> Known:
    return msgspec.convert(tomllib.loads(Path(__file__).with_name("programs.toml").read_text("utf-8")), Known)


def only_reads(call: ShellCall) -> bool:
    # The name as written: ./ls could be anything.
    name = call.words[0].text
    if name in known().listers or name in known().viewers:
        return True
    if name in known().versioned and call.texts[1:] == ("--version",):
        return True
    if name == "git":
        return git.only_reads(call)
    return name in known().limited and _within(known().limited[name], call)


def _within(limits: _Limits, call: ShellCall) -> bool:
    """Return whether a call has only the options and operands with which its program merely reads."""
    if any(word.may_hide_option for word in call.arguments):
        return False
    options = [word.text for word in call.arguments if word.text.startswith("-")]
    operands = [word for word in call.arguments if not word.text.startswith("-")]
    if limits.needs_option and not (options and call.texts[1] == options[0]):
        return False
    return _operands_within(limits, operands) and all(re.fullmatch(limits.options, option) for option in options)


def _operands_within(limits: _Limits, operands: list[Word]) -> bool:
    """A glob fits no limit, since it can stand for any number of any names."""
    if limits.operands is not None:
        has_glob = any(word.kind == "glob" for word in operands)
        if has_glob or len(operands) > limits.operands:
            return False
    if limits.first and operands:
        return operands[0].kind != "glob" and re.fullmatch(limits.first, operands[0].text) is not None
    return True


def shows_contents(call: ShellCall) -> bool:
    """Whether it may open the files that it names."""
    if call.program == "git":
        return git.shows_contents(call)
    limits = known().limited.get(call.program)
    return not (call.program in known().listers or (limits and limits.lists and only_reads(call)))


def sweeps(call: ShellCall) -> bool:
    """Whether it opens files that it does not name."""
    arguments = CommandArguments.split(call.arguments)
    match call.program:
        case "grep" | "egrep" | "fgrep":
            recursive = arguments.has("-r", "-R", "-d", "--recursive", "--dereference-recursive", "--directories")
            return recursive or any(word.may_hide_option for word in call.arguments) or "--" in call.texts
        case "rg":
            return not {"--files", "--version"} & set(call.texts[1:2])
        case "git":
            return git.sweeps(call)
    return call.program == "diff" or arguments.has("--files0-from")


def needs_host(call: ShellCall) -> bool:
    """Whether it would visibly fail in the sandbox, for want of the network or of writing to .git."""
    if call.program == "git":
        return git.needs_host(call)
    words = call.texts
    if re.fullmatch(r"python[\d.]*", call.program) and words[1:3] == ("-m", "pip"):
        name, words = "pip", words[2:]
    else:
        name = re.sub(r"(?<=^pip)[\d.]+$", "", call.program)
    if {"--help", "-h", "--version", "-v", "--offline"} & set(words[1:2]) or {"--help", "--offline"} & set(words):
        return False
    valued = ("-C", "-F", "--prefix", "--cwd", "--dir", "--directory", "--filter", "--project", "--python")
    operands = [word.text for word in CommandArguments.split(call.words[-len(words) :][1:], valued).operands]
    return any(" ".join(operands[:length]) in known().installers.get(name, ()) for length in (1, 2))


def is_client(call: ShellCall) -> bool:
    return git.needs_host(call) if call.program == "git" else call.program in known().clients


def plainly(words: tuple[str, ...]) -> tuple[str, ...]:
    """One spelling for the many ways to start the same Python tool, so that one approval covers them."""
    if words[:2] == ("uv", "run"):
        return words[:2] + plainly(tuple(dropwhile(_UV_FLAGS.__contains__, words[2:])))
    named = re.fullmatch(r"(?:(?:\./)?(?:\.?venv|env)/bin/)?([a-z]+)[\d.]*", words[0]) if words else None
    if words and re.search(r"(^|/)python[\d.]*$", words[0]):
        rest = tuple(dropwhile(("-B", "-u").__contains__, words[1:]))
        if not named:
            return words[:1] + rest
        return rest[1:] if rest[:1] == ("-m",) and known().modules.intersection(rest[1:2]) else ("python", *rest)
    return (named[1], *words[1:]) if named and named[1] in known().modules else words


def prefix(call: ShellCall) -> tuple[str, ...] | None:
    """Return the start of a call that an approval can sensibly cover, or None where any would cover too much."""
    call = _plainly_spelled(call)
    if _can_run_anything(call):
        return None
    if _runs_third_word(call):
        inner = prefix(ShellCall(call.words[2:])) if len(call.words) > 2 else None
        return call.texts[:2] + inner if inner else None
    length = _words_in_name(call)
    if len(call.words) < length or not all(map(_is_plain_name, call.words[:length])):
        return None
    return call.texts[:length]


def _plainly_spelled(call: ShellCall) -> ShellCall:
    written = {word.text: word for word in call.words}
    return ShellCall(tuple(written.get(text, Word(text)) for text in plainly(call.texts)))


def _can_run_anything(call: ShellCall) -> bool:
    if call.program in known().launchers or call.program in known().unbounded:
        return True
    return call.program == "git" and not git.is_bounded(call)


def _runs_third_word(call: ShellCall) -> bool:
    """Tell whether its first two words only start another program, as `uv run` and `python -m` do."""
    if " ".join((call.program, *call.texts[1:2])) in known().runners:
        return True
    return _is_interpreter(call.program) and call.texts[1:2] == ("-m",)


def _is_interpreter(program: str) -> bool:
    return program in known().shells or re.fullmatch(known().interpreters, program) is not None


def _words_in_name(call: ShellCall) -> int:
    """Count the words that say what runs: one in `pytest`, two in `cargo test`, three in `npm run build`."""
    if _is_interpreter(call.program):
        return 2
    unversioned = re.sub(r"[\d.]+$", "", call.program)
    has_subcommands = call.program in known().dispatchers or unversioned in known().installers
    if not has_subcommands or call.texts == ("make",):
        return 1
    names_group = len(call.words) > 1 and call.texts[1] in known().groups
    return 3 if names_group or call.program == "gh" else 2


def _is_plain_name(word: Word) -> bool:
    return word.kind == "literal" and re.fullmatch(r"(?!-|/dev/)[\w./@:+-]+", word.text) is not None
