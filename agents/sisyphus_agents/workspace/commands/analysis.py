"""Reads a whole command line, down to the commands that other commands launch."""

import re
import shlex
from collections.abc import Callable, Mapping
from itertools import pairwise

from msgspec.structs import replace

from sisyphus_agents.workspace.commands import git
from sisyphus_agents.workspace.commands.programs import known, only_reads
from sisyphus_agents.workspace.commands.syntax import MAX_BYTES, MAX_CALLS, parse
from sisyphus_agents.workspace.commands.targets import CHANGERS
from sisyphus_agents.workspace.commands.words import UNKNOWN, ShellCall, ShellScript, Word

# Gives the aliases that git's settings define where a call runs, by keys such as `alias.co`.
GitAliases = Callable[[ShellCall], Mapping[str, str]]


def analyse(command: str, aliases: GitAliases = lambda call: {}) -> ShellScript:
    """A launcher stays among the calls beside what it launches, so finding more never makes a command look safer."""
    script = parse(command)
    pending, script.calls = script.calls[::-1], []
    budget = 2 * MAX_BYTES
    while pending:
        call = _simplified(pending.pop())
        script.calls.append(call)
        pending += _launched(call)
        for text in _evaluated(call, script, aliases):
            budget -= len(text) + 100
            if budget < 0:
                break
            inner = parse(text, call.trail)
            pending += inner.calls[::-1]
            script.inputs += inner.inputs
            script.outputs += inner.outputs
            script.documents += inner.documents
            script.variables |= inner.variables
            if inner.too_complex:
                return inner
        budget -= len(call.words)
        if budget < 0 or len(script.calls) > MAX_CALLS:
            return ShellScript(understood=False, too_complex=True)
    return script


def is_read_only(script: ShellScript) -> bool:
    return script.understood and not script.outputs and all(map(only_reads, script.calls))


def _simplified(call: ShellCall) -> ShellCall:
    if len(call.words) > 2 and call.texts[0] == "timeout" and re.fullmatch(r"\d+[sm]?", call.texts[1]):
        call = replace(call, words=call.words[2:])
    return git.simplified(call) if call.program == "git" else call


def _launched(call: ShellCall) -> list[ShellCall]:
    """Return the calls that this one starts in its turn, as `sudo`, `xargs` and `find -exec` do."""
    table = known()
    words = call.words
    if call.program == "find":
        starts = [at + 1 for at, word in enumerate(words) if word.text in ("-exec", "-execdir", "-ok", "-okdir")]
        executed = [_executed(call, at) for at in starts[:10]]
        return [inner for inner in executed if inner.words]
    if call.program.startswith("git-"):
        return [ShellCall((Word("git"), Word(call.program.removeprefix("git-")), *call.arguments), call.trail)]
    with_subcommand = " ".join((call.program, *call.texts[1:2]))  # such as `uv run`
    launches = call.program in table.launchers or with_subcommand in table.runners
    if not launches or only_reads(call):
        return []
    # Each launcher has options of its own, so look for the first program that matters.
    notable = {"git", "find", "eval", *table.shells, *table.launchers, *table.installers, *table.viewers, *CHANGERS}
    from_input = (UNKNOWN,) if call.program in ("xargs", "parallel") else ()
    for at in range(1, len(words)):
        if ShellCall(words[at : at + 1]).program in notable:
            return [ShellCall(words[at:] + from_input, call.trail)]
    return []


def _executed(find: ShellCall, start: int) -> ShellCall:
    end = next((at for at in range(start, len(find.words)) if find.words[at].text in (";", "+")), None)
    return ShellCall(tuple(UNKNOWN if word.text == "{}" else word for word in find.words[start:end]), find.trail)


def _evaluated(call: ShellCall, script: ShellScript, aliases: GitAliases) -> list[str]:
    """Return the texts that a call hands to a shell."""
    arguments = call.texts[1:]
    if call.program == "eval":
        return [" ".join(arguments)]
    if call.program in known().shells:
        return _run_by_shell(arguments, script)
    if call.program in ("trap", "watch", "env", "flock", "parallel"):
        return [text.removeprefix("-S") for text in arguments if " " in text]
    if call.program == "git":
        return _run_by_git(call, script, aliases)
    return []


def _run_by_shell(arguments: tuple[str, ...], script: ShellScript) -> list[str]:
    """Return what a shell is given with -c, or else all that the script could feed to its standard input."""
    operands = [text for text in arguments if not text.startswith("-")]
    if any(re.fullmatch(r"-[a-zA-Z]*c[a-zA-Z]*|--command", text) for text in arguments):
        return operands
    if operands:  # it runs a file
        return []
    printed = [" ".join(call.texts[1:]) for call in script.calls if call.program in ("echo", "printf")]
    return script.documents + [text.replace("\\n", "\n") for text in printed]


def _run_by_git(call: ShellCall, script: ShellScript, aliases: GitAliases) -> list[str]:
    """Return the command of a `submodule foreach`, or each command that an alias may stand for."""
    subcommand, words = git.split(call)
    arguments = [word.text for word in words]
    if subcommand == "submodule" and "foreach" in " ".join(arguments):
        return [re.sub(r"^.*?foreach( --?\w+)*", "", " ".join(arguments))]
    if not git.may_be_alias(subcommand):
        return []
    commands = []
    for meaning in _meanings_of_alias(subcommand, call, script, aliases):
        start = meaning[1:] if meaning.startswith("!") else f"git {meaning}"
        commands.append(f"{start} {shlex.join(arguments)}")
    return commands


def _meanings_of_alias(name: str, call: ShellCall, script: ShellScript, aliases: GitAliases) -> list[str]:
    """Return its definitions in the call's own -c options, in a `git config` of the script, and in git's settings."""
    key = f"alias.{name.lower()}"
    meanings = [text.partition("=")[2] for text in call.texts[1:] if text.lower().startswith(f"{key}=")]
    for other in script.calls:
        if other.program == "git" and "config" in other.texts:
            meanings += [value for text, value in pairwise(other.texts) if text.lower() == key]
    if stored := aliases(call).get(key):
        meanings.append(stored)
    return meanings
