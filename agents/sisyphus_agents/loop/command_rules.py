"""Decides whether a command runs, asks or is refused, and how it is confined."""

import asyncio
import functools
import re
import shlex
from enum import Enum, auto
from pathlib import Path

from msgspec.structs import replace

from sisyphus_agents.config.paths import real_path
from sisyphus_agents.loop.approvals import COMMIT, STAGE, Approvals, Grant, Kind
from sisyphus_agents.loop.boundaries import Boundaries, unrecoverable
from sisyphus_agents.loop.decisions import Allow, Ask, PermissionContext
from sisyphus_agents.loop.searches import keep_from_denied
from sisyphus_agents.protocol.data import Data
from sisyphus_agents.protocol.errors import Refusal
from sisyphus_agents.protocol.limits import COMMAND_IN_TITLE
from sisyphus_agents.protocol.text import encodable, headline
from sisyphus_agents.tools.effects import Runs
from sisyphus_agents.workspace.commands import git, git_harms, programs, reach
from sisyphus_agents.workspace.commands.analysis import analyse, is_read_only
from sisyphus_agents.workspace.commands.words import ShellCall, ShellScript, Word
from sisyphus_agents.workspace.confinement import AS_THE_USER, Confinement


class _Facts(Data, frozen=True):
    script: ShellScript
    read_only: bool
    needs_host: bool
    client: bool  # outside the sandbox, it needs the user's secret files
    coverable: bool  # prefixes can speak for all that it does
    danger: str | None  # why it asks in every mode
    secrets: list[str]  # the secret files and variables that it names
    sweeps: bool  # it could show a secret that it does not name
    changed: dict[Path, bool]


class _Concern(Data, frozen=True):
    reason: str
    grants: tuple[Grant, ...] = ()  # with these it would not ask again; empty where it asks each time


class _Place(Enum):
    """Says where a command would run."""

    SANDBOX = auto()
    OUTSIDE = auto()  # there is a sandbox, and the command leaves it
    NO_SANDBOX = auto()  # this machine has none


class CommandRules:
    def __init__(self, approvals: Approvals, boundaries: Boundaries) -> None:
        self._approvals = approvals
        self._boundaries = boundaries

    async def judge(self, effect: Runs, context: PermissionContext) -> Allow | Ask:
        if context.lock and (effect.typed or effect.unsandboxed):
            what = "Typing into a terminal" if effect.typed else "Running outside the sandbox"
            raise Refusal(f"{what} needs the right to write. {context.lock}")
        if "\0" in effect.command and not effect.typed:
            raise Refusal("A command cannot hold a NUL character. Write it as an escape, such as printf '\\0'.")
        facts = await asyncio.to_thread(self._examine, effect, context)
        ruling = await self._rule(effect, context, facts)
        assert ruling.confinement
        confinement = await keep_from_denied(facts.script, facts.read_only, ruling.confinement, effect, context)
        return replace(ruling, confinement=confinement)

    async def _rule(self, effect: Runs, context: PermissionContext, facts: _Facts) -> Allow | Ask:
        """Judge a command by the first of these situations that it is in."""
        shell = context.workspace.shell
        if effect.on_copy and await shell.sandbox():
            return self._on_sandboxed_copy(effect, context, facts)
        if context.lock:
            return self._while_locked(effect, context, facts, has_sandbox=bool(await shell.sandbox()))
        if context.mode == "full":
            return _ruling(effect, _about_danger(facts), replace(AS_THE_USER, project_programs=True))
        has_sandbox = bool(await shell.sandbox())
        if effect.vouched and not (effect.unsandboxed and has_sandbox):
            confinement = Confinement(has_sandbox, writes=True, project_programs=not has_sandbox)
            return _ruling(effect, _about_danger(facts), confinement)
        return await self._on_its_merits(effect, context, facts, _place_for(effect, facts, has_sandbox))

    async def _on_its_merits(
        self, effect: Runs, context: PermissionContext, facts: _Facts, place: _Place
    ) -> Allow | Ask:
        """Gather each reason to ask about an ordinary command, and give it no more rights than it needs."""
        sandboxed = place is _Place.SANDBOX
        named_secrets = [] if effect.typed else facts.secrets
        concerns = _about_danger(facts)
        concerns += _about_secrets(named_secrets, facts.sweeps and facts.read_only and not sandboxed)
        concerns += await self._about_changes(context, facts, sandboxed)
        # A command that failed for want of a secret gets the secrets when it is tried again with `unsandboxed`.
        reveals = effect.unsandboxed and not named_secrets and context.workspace.shell.missed_secret(effect.command)
        if reveals or _needs_approval(effect, context, facts, place):
            concerns += self._about_running(effect, facts, place, reveals)
        return _ruling(effect, concerns, _confinement(facts, place, sees_secrets=bool(named_secrets) or reveals))

    def _on_sandboxed_copy(self, effect: Runs, context: PermissionContext, facts: _Facts) -> Allow | Ask:
        """It can harm nothing there, so in no mode does it leave the sandbox or see a secret."""
        must_ask = context.mode == "ask" and not (facts.read_only or effect.vouched)
        concerns = self._about_running(effect, facts, _Place.SANDBOX) if must_ask else []
        return _ruling(effect, concerns, Confinement())

    def _while_locked(self, effect: Runs, context: PermissionContext, facts: _Facts, has_sandbox: bool) -> Allow | Ask:
        if facts.danger:
            raise Refusal(f"{facts.danger}, so it needs the right to write. {context.lock}")
        if not has_sandbox and not facts.read_only:
            raise Refusal(
                "This machine has no sandbox, so only commands that provably change nothing can run now, such as "
                f"ls, cat and git diff. The read, grep and glob tools work too. {context.lock}"
            )
        if context.mode == "full":
            return Allow(Confinement(has_sandbox, writes=False, secrets=True))
        concerns = _about_secrets(facts.secrets, facts.sweeps and not has_sandbox)
        if context.mode == "ask" and not facts.read_only:
            concerns += self._about_running(effect, facts, _Place.SANDBOX)
        return _ruling(effect, concerns, Confinement(has_sandbox, writes=False, secrets=bool(facts.secrets)))

    def _examine(self, effect: Runs, context: PermissionContext) -> _Facts:
        """Read a command, and return the facts that the rules go by. Raises Refusal if it names our own keys."""
        cwd = context.cwd
        aliases = functools.cache(reach.git_aliases)
        script = analyse(effect.command, lambda call: aliases(reach.folder_of(call.trail, cwd)))
        opened = reach.opened(script, cwd)
        changed = reach.changed(script, cwd)
        for path in opened:
            self._boundaries.guard_keys(real_path(path))
        secrets = context.workspace.secrets
        printed = (name for call in script.calls if call.program == "printenv" for name in call.texts[1:])
        variables = script.variables.union(printed)
        withheld = variables and variables & secrets.withheld()
        at_home = reach.stays_in_repository(script, cwd, real_path(context.workspace.root))
        foreign_git = not at_home and any(call.program == "git" for call in script.calls)
        return _Facts(
            script,
            read_only=is_read_only(script) and not foreign_git and not effect.typed,
            needs_host=any(map(programs.needs_host, script.calls)),
            client=any(map(programs.is_client, script.calls)),
            coverable=at_home and not effect.typed and _is_plain(script),
            danger=_danger(effect.command, script, changed, context),
            secrets=[*map(context.show, filter(secrets.is_secret, opened)), *sorted(withheld)],
            sweeps=reach.opens_unnamed(reach.readers(script), cwd),
            changed=changed,
        )

    async def _about_changes(self, context: PermissionContext, facts: _Facts, sandboxed: bool) -> list[_Concern]:
        concerns, at_risk = await asyncio.to_thread(self._sort_changes, context, facts, sandboxed)
        if lost := await unrecoverable(at_risk, context.workspace):
            names = context.show(lost[0]) + (f" and {len(lost) - 1} more" if lost[1:] else "")
            grants = tuple(Grant("discard", encodable(str(path))) for path in lost if len(lost) <= 3)
            concerns.append(_Concern(f"Delete or overwrite {names}, which undo cannot restore", grants))
        return concerns

    def _sort_changes(
        self, context: PermissionContext, facts: _Facts, sandboxed: bool
    ) -> tuple[list[_Concern], list[Path]]:
        """What is out of bounds, and what is in bounds but would be replaced."""
        root, concerns, at_risk = context.workspace.root, [], []
        for path, replaced in facts.changed.items():
            writable = self._boundaries.is_writable(path, root)
            if self._boundaries.is_protected(path, root):
                if sandboxed:
                    raise Refusal(
                        f"{context.show(path)} is read-only, because it controls what git or this program runs. "
                        "Leave it as it is, or set unsandboxed to ask the user."
                    )
                concerns.append(_Concern(f"Change the protected {context.show(path)}"))
            elif not writable and not sandboxed:
                concerns.append(_Concern(f"Change {context.show(path)}, outside the workspace"))
            elif writable and replaced and Grant("discard", encodable(str(path))) not in self._approvals:
                at_risk.append(path)
        return concerns, at_risk

    def _about_running(self, effect: Runs, facts: _Facts, place: _Place, reveals: bool = False) -> list[_Concern]:
        """Return the concern that the command runs at all, unless the user's approvals cover each of its calls."""
        reason = _reason_for_running(effect, facts, place, reveals)
        sandboxed = place is _Place.SANDBOX
        could_leak_secret = facts.sweeps and not sandboxed and not facts.read_only
        if could_leak_secret or not facts.coverable:
            return [_Concern(reason)]
        kind: Kind = "run" if sandboxed else "unsandboxed"
        if reveals:
            kind = "reveal"
        calls = [call for call in facts.script.calls if facts.read_only or not programs.only_reads(call)]
        uncovered = [call for call in calls if not self._approvals.covers(call.texts, kind)]
        return [_Concern(reason, _grants_covering(uncovered, kind))] if uncovered else []


def _place_for(effect: Runs, facts: _Facts, has_sandbox: bool) -> _Place:
    if not has_sandbox:
        return _Place.NO_SANDBOX
    if effect.unsandboxed:
        return _Place.OUTSIDE
    # Other rights mean another terminal, so typed text gets them only when it asks for them.
    if effect.typed or effect.by_guest:
        return _Place.SANDBOX
    return _Place.OUTSIDE if facts.needs_host else _Place.SANDBOX


def _needs_approval(effect: Runs, context: PermissionContext, facts: _Facts, place: _Place) -> bool:
    """Tell whether running the command is itself a reason to ask."""
    if place is _Place.OUTSIDE or (effect.by_guest and facts.needs_host):  # a guest's sandbox has the network
        return True
    if facts.read_only:
        return False
    return place is _Place.NO_SANDBOX or context.mode != "workspace"


def _confinement(facts: _Facts, place: _Place, sees_secrets: bool) -> Confinement:
    confinement = Confinement(place is _Place.SANDBOX, writes=not facts.read_only, secrets=sees_secrets)
    if place is _Place.SANDBOX or facts.client:
        return confinement
    if not facts.read_only:
        confinement = replace(confinement, project_programs=True)
    if place is _Place.OUTSIDE and not sees_secrets:
        confinement = replace(confinement, hidden_secrets="all but logins" if facts.needs_host else "all")
    return confinement


def _reason_for_running(effect: Runs, facts: _Facts, place: _Place, reveals: bool) -> str:
    action = "Run outside the sandbox" if place is _Place.OUTSIDE else "Run"
    if effect.typed:
        action = "Type into a terminal"
    if reveals:
        return f"{action}, with your secrets"
    if place is _Place.OUTSIDE and facts.client:
        return f"{action}, as you"
    return action


def _grants_covering(calls: list[ShellCall], kind: Kind) -> tuple[Grant, ...]:
    """Return the grants under which these calls would not ask again, or none if any call must ask each time."""
    grants = []
    for call in calls:
        prefix = programs.prefix(call)
        if not prefix:
            return ()
        grants.append(Grant(kind, shlex.join(prefix)))
        if prefix == STAGE:  # a commit is bound to follow
            grants.append(Grant(kind, shlex.join(COMMIT)))
    return tuple(dict.fromkeys(grants))


def _about_danger(facts: _Facts) -> list[_Concern]:
    return [_Concern(facts.danger)] if facts.danger else []


def _about_secrets(named: list[str], sweeps: bool) -> list[_Concern]:
    if named:
        return [_Concern(f"Show the secret {named[0]} to a command")]
    return [_Concern("Run a command that could reach a secret")] if sweeps else []


def _is_plain(script: ShellScript) -> bool:
    def is_fixed(call: ShellCall) -> bool:
        escapes = call.program == "git" and git.escapes(call) and not programs.only_reads(call)
        return not escapes and (programs.only_reads(call) or all(word.kind != "unknown" for word in call.words))

    return script.understood and script.plain and not script.outputs and all(map(is_fixed, script.calls))


def _danger(command: str, script: ShellScript, changed: dict[Path, bool], context: PermissionContext) -> str | None:
    if script.too_complex:
        return "The command is too long or too deeply nested to check"
    if context.mode == "full" and changed.get(real_path(context.workspace.root) / ".git"):
        return "Delete the repository, with its history"
    names_git = re.search(r"(?i)\bgit\b", command)  # so a variable may stand for it
    for call in script.calls:
        if call.program != "git" and not (names_git and call.words[0].kind == "unknown"):
            continue
        folder = reach.folder_of(call.trail, context.cwd)

        def is_path(word: Word, folder: Path = folder) -> bool:
            return reach.is_pathspec(word, folder, context.workspace.root)

        if harm := git_harms.destruction(call, context.in_lane, is_path):
            return f"git {git.split(call)[0]} {harm}"
    return None


def _ruling(effect: Runs, concerns: list[_Concern], confinement: Confinement) -> Allow | Ask:
    if not concerns:
        return Allow(confinement)
    # One answer approves the whole command, so the title leaves out no kind of reason.
    first, *others = [concern.reason for concern in concerns if concern.reason != "Run"] or ["Run"]
    shown = "; ".join(dict.fromkeys([first, *(reason[0].lower() + reason[1:] for reason in others[-2:])]))
    can_last = all(concern.grants for concern in concerns)
    grants = tuple(grant for concern in concerns for grant in concern.grants) if can_last else ()
    remember = ", ".join(map(_covered_by, grants))
    title = f"{headline(shown, 140)}: {headline(encodable(effect.command), COMMAND_IN_TITLE)}"
    return Ask(title, effect.command, "bash", remember, confinement, grants)


def _covered_by(grant: Grant) -> str:
    return f"deleting or overwriting {grant.subject}" if grant.kind == "discard" else grant.subject
