"""Claude Code's permission rules, such as `Bash(git push:*)` and `Read(./secrets/**)`, and what they cover."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path

from sisyphus_agents.catalog.claude import our_tool, their_tool
from sisyphus_agents.config.claude_settings import split_rule
from sisyphus_agents.features.hooks.calls import their_call
from sisyphus_agents.loop.agent import Agent
from sisyphus_agents.loop.runtime import Invocation
from sisyphus_agents.protocol.data import Data
from sisyphus_agents.tools.effects import Edits, Fetches, Reads, Runs
from sisyphus_agents.workspace.commands import git, reach
from sisyphus_agents.workspace.commands.analysis import analyse
from sisyphus_agents.workspace.commands.programs import known
from sisyphus_agents.workspace.commands.words import ShellCall, ShellScript
from sisyphus_agents.workspace.denied import in_scope
from sisyphus_agents.workspace.files.globs import alternatives

_BY_PATH = ("Read", "Edit", "Write", "Glob", "Grep")
_LAUNCHER_WORDS = 12  # how far after `sudo` or `env` the real command may start


class Deed:
    """What a call does, in the terms that rules use. Working that out blocks."""

    def __init__(self, invocation: Invocation) -> None:
        self.agent, self.effects, self.call = invocation.agent, invocation.effects, their_call(invocation)
        self.commands = [effect.command for effect in self.effects if isinstance(effect, Runs)]

    @cached_property
    def scripts(self) -> list[ShellScript]:
        return [analyse(command) for command in self.commands]

    @cached_property
    def read(self) -> list[Path]:
        named = [effect.path for effect in self.effects if isinstance(effect, Reads)]
        return named + [path for script in self.scripts for path in reach.opened(script, self.agent.cwd)]

    @cached_property
    def changed(self) -> list[Path]:
        named = [effect.path for effect in self.effects if isinstance(effect, Edits)]
        return named + [path for script in self.scripts for path in reach.changed(script, self.agent.cwd)]


class Rule(Data, frozen=True):
    text: str
    tool: str
    scope: str  # empty for the whole tool

    @classmethod
    def parse(cls, text: str) -> "Rule":
        """Raises ValueError."""
        name, scope = split_rule(text)
        # LS and MultiEdit stand for other tools of ours, but a rule against one is no rule against those.
        tool = name if name in ("LS", "MultiEdit", "NotebookRead") else their_tool(our_tool(name) or name)
        if tool in _BY_PATH:
            alternatives(scope)
        return cls(text, tool, scope)

    def touches(self, deed: Deed, *, grants: bool = False) -> bool:
        """Whether any part of the call falls under it: the test for what is forbidden, in added folders too."""
        added = () if grants else deed.agent.workspace.ledger.added
        if self.scope and self.tool in ("Read", "Edit"):
            paths = deed.changed if self.tool == "Edit" else deed.read + deed.changed
            return any(self.holds(path, deed.agent, added) for path in paths)
        if not (self.names(deed) or (self.tool == "Edit" and deed.call.name == "Write")):
            return False
        return not self.scope or self._scope_touches(deed, added)

    def _scope_touches(self, deed: Deed, added: Sequence[Path]) -> bool:
        """Return whether the rule's brackets match a call: its command, path, host, or else any argument."""
        if self.tool == "Bash":
            return any(map(self._fits_any_part, deed.commands, deed.scripts))
        if self.tool in _BY_PATH:
            return any(self.holds(path, deed.agent, added) for path in deed.read + deed.changed)
        if self.scope.startswith("domain:"):
            hosts = [effect.host.lower().removesuffix(".") for effect in deed.effects if isinstance(effect, Fetches)]
            return any(fnmatchcase(host, self.scope.removeprefix("domain:").lower()) for host in hosts)
        given = deed.call.input
        values = [str(given.get(key, "")) for key in ("subagent_type", "skill")]
        values += [f"{key}:{value}" for key, value in given.items()]
        patterns = [part.strip() for part in self.scope.lower().split(",")]
        return any(fnmatchcase(value.lower(), pattern) for value in values for pattern in patterns)

    def covers_command(self, command: str) -> bool:
        """Whether it is a rule for shell commands, and any part of this one falls under it."""
        return self.tool == "Bash" and (not self.scope or self._fits_any_part(command, analyse(command)))

    def _fits_any_part(self, command: str, script: ShellScript) -> bool:
        forms = [form for call in script.calls for form in _forms(call)]
        return script.too_complex or any(map(self.fits, [command, *forms]))

    def names(self, deed: Deed) -> bool:
        whole_server = self.tool.startswith("mcp__") and self.tool.count("__") == 1
        return fnmatchcase(deed.call.name, f"{self.tool}__*" if whole_server else self.tool)

    def fits(self, command: str) -> bool:
        """Only `*` is special. A final ` *` or `:*` also stands for no arguments at all."""
        pattern = re.sub(r":\*$", " *", self.scope).replace("[", "[[]").replace("?", "[?]")
        return fnmatchcase(command, pattern) or fnmatchcase(command, pattern.removesuffix(" *"))

    def holds(self, path: Path, agent: Agent, added: Sequence[Path] = ()) -> bool:
        starts = [(agent.workspace.root, agent.cwd), *((folder, folder) for folder in added)]
        return any(in_scope(self.scope, agent.cwd / path, root, cwd) for root, cwd in starts)


def within(scopes: list[Rule], deed: Deed) -> bool:
    """Whether all of the call falls under these rules for its tool: the test for what is granted."""
    if deed.call.name != "Bash":
        return any(rule.touches(deed, grants=True) for rule in scopes)
    return all(
        script.understood
        and not script.outputs
        and all(any(rule.fits(" ".join(call.texts)) for rule in scopes) for call in script.calls)
        for script in deed.scripts
    )


def _forms(call: ShellCall) -> list[str]:
    """As written, and without a folder before the program, git's own options or a launcher."""
    forms = [call.texts, (call.program, *call.texts[1:])]
    if call.program == "git":
        name, words = git.split(call)
        forms.append(("git", name, *(word.text for word in words)))
    if call.program in known().launchers:
        forms += [call.texts[at:] for at in range(1, _LAUNCHER_WORDS)]
    return [" ".join(form) for form in forms if form]
