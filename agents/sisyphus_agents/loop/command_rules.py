"""Decides whether a command runs, asks or is refused, and how it is confined."""

import asyncio
import functools
import re
import shlex
from pathlib import Path

from msgspec.structs import replace

from sisyphus_agents.config.paths import real_path
from sisyphus_agents.loop.approvals import COMMIT, STAGE, Approvals, Grant, Kind
from sisyphus_agents.loop.boundaries import Boundaries, unrecoverable
from sisyphus_agents.loop.decisions import Allow, Ask, Standing
from sisyphus_agents.loop.searches import keep_from_denied
from sisyphus_agents.protocol.data import Data
from sisyphus_agents.protocol.errors import Refusal
from sisyphus_agents.protocol.limits import COMMAND_IN_TITLE
from sisyphus_agents.protocol.text import encodable, headline
from sisyphus_agents.tools.effects import Runs
from sisyphus_agents.workspace.commands import git, programs, reach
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


class CommandRules:
    def __init__(self, approvals: Approvals, boundaries: Boundaries) -> None:
        self._approvals = approvals
        self._boundaries = boundaries

    async def judge(self, effect: Runs, standing: Standing) -> Allow | Ask:
        if standing.lock and (effect.typed or effect.unsandboxed):
            what = "Typing into a terminal" if effect.typed else "Running outside the sandbox"
            raise Refusal(f"{what} needs the right to write. {standing.lock}")
        if "\0" in effect.command and not effect.typed:
            raise Refusal("A command cannot hold a NUL character. Write it as an escape, such as printf '\\0'.")
        facts = await asyncio.to_thread(self._examine, effect, standing)
        ruling = await self._rule(effect, standing, facts)
        assert ruling.confinement
        confinement = await keep_from_denied(facts.script, facts.read_only, ruling.confinement, effect, standing)
        return replace(ruling, confinement=confinement)

    async def _rule(self, effect: Runs, standing: Standing, facts: _Facts) -> Allow | Ask:
        if effect.on_copy and await standing.workspace.shell.sandbox():
            return self._on_sandboxed_copy(effect, standing, facts)
        full = standing.mode == "full"
        has_sandbox = (not full or bool(standing.lock)) and bool(await standing.workspace.shell.sandbox())
        if standing.lock:
            return self._while_locked(effect, standing, facts, has_sandbox)
        concerns = [_Concern(facts.danger)] if facts.danger else []
        if full:
            return _ruling(effect, concerns, replace(AS_THE_USER, project_programs=True))
        if effect.vouched and not (effect.unsandboxed and has_sandbox):
            return _ruling(effect, concerns, Confinement(has_sandbox, writes=True, project_programs=not has_sandbox))

        # Other rights mean another terminal, so typed text gets them only when it asks for them.
        leaves = has_sandbox and (effect.unsandboxed or (facts.needs_host and not (effect.typed or effect.by_guest)))
        sandboxed = has_sandbox and not leaves
        secrets = [] if effect.typed else facts.secrets
        concerns += _about_secrets(secrets, facts.sweeps and facts.read_only and not sandboxed)
        concerns += await self._about_changes(standing, facts, sandboxed)
        reveals = effect.unsandboxed and not secrets and standing.workspace.shell.missed_secret(effect.command)
        unasked = (sandboxed and standing.mode == "workspace") or (facts.read_only and not leaves)
        if reveals or not unasked or (effect.by_guest and facts.needs_host):
            concerns += self._about_running(effect, facts, sandboxed, leaves, reveals)
        confinement = Confinement(sandboxed, writes=not facts.read_only, secrets=bool(secrets) or reveals)
        if not (sandboxed or facts.read_only or facts.client):
            confinement = replace(confinement, project_programs=True)
        if leaves and not (confinement.secrets or facts.client):
            confinement = replace(confinement, veil="all but logins" if facts.needs_host else "all")
        return _ruling(effect, concerns, confinement)

    def _on_sandboxed_copy(self, effect: Runs, standing: Standing, facts: _Facts) -> Allow | Ask:
        """It can harm nothing there, so in no mode does it leave the sandbox or see a secret."""
        must_ask = standing.mode == "ask" and not facts.read_only
        concerns = self._about_running(effect, facts, sandboxed=True, leaves=False) if must_ask else []
        return _ruling(effect, concerns, Confinement())

    def _while_locked(self, effect: Runs, standing: Standing, facts: _Facts, has_sandbox: bool) -> Allow | Ask:
        if facts.danger:
            raise Refusal(f"{facts.danger}, so it needs the right to write. {standing.lock}")
        if not has_sandbox and not facts.read_only:
            raise Refusal(
                "This machine has no sandbox, so only commands that provably change nothing can run now, such as "
                f"ls, cat and git diff. The read, grep and glob tools work too. {standing.lock}"
            )
        if standing.mode == "full":
            return Allow(Confinement(has_sandbox, writes=False, secrets=True))
        concerns = _about_secrets(facts.secrets, facts.sweeps and not has_sandbox)
        if standing.mode == "ask" and not facts.read_only:
            concerns += self._about_running(effect, facts, sandboxed=True, leaves=False)
        return _ruling(effect, concerns, Confinement(has_sandbox, writes=False, secrets=bool(facts.secrets)))

    def _examine(self, effect: Runs, standing: Standing) -> _Facts:
        cwd, aliases = standing.cwd, functools.cache(reach.git_aliases)
        script = analyse(effect.command, lambda call: aliases(reach.folder_of(call.trail, cwd)))
        opened, changed = reach.opened(script, cwd), reach.changed(script, cwd)
        for path in opened:
            self._boundaries.guard_keys(real_path(path))
        secrets = standing.workspace.secrets
        printed = (name for call in script.calls if call.program == "printenv" for name in call.texts[1:])
        variables = script.variables.union(printed)
        withheld = variables and variables & secrets.withheld()
        at_home = reach.stays_in_repository(script, cwd, real_path(standing.workspace.root))
        foreign_git = not at_home and any(call.program == "git" for call in script.calls)
        return _Facts(
            script,
            read_only=is_read_only(script) and not foreign_git and not effect.typed,
            needs_host=any(map(programs.needs_host, script.calls)),
            client=any(map(programs.is_client, script.calls)),
            coverable=at_home and not effect.typed and _is_plain(script),
            danger=_danger(effect.command, script, changed, standing),
            secrets=[*map(standing.show, filter(secrets.is_secret, opened)), *sorted(withheld)],
            sweeps=reach.opens_unnamed(reach.readers(script), cwd),
            changed=changed,
        )

    async def _about_changes(self, standing: Standing, facts: _Facts, sandboxed: bool) -> list[_Concern]:
        concerns, at_risk = await asyncio.to_thread(self._sort_changes, standing, facts, sandboxed)
        if lost := await unrecoverable(at_risk, standing.workspace):
            names = standing.show(lost[0]) + (f" and {len(lost) - 1} more" if lost[1:] else "")
            grants = tuple(Grant("discard", encodable(str(path))) for path in lost if len(lost) <= 3)
            concerns.append(_Concern(f"Delete or overwrite {names}, which undo cannot restore", grants))
        return concerns

    def _sort_changes(self, standing: Standing, facts: _Facts, sandboxed: bool) -> tuple[list[_Concern], list[Path]]:
        """What is out of bounds, and what is in bounds but would be replaced."""
        root, concerns, at_risk = standing.workspace.root, [], []
        for path, replaced in facts.changed.items():
            writable = self._boundaries.is_writable(path, root)
            if self._boundaries.is_protected(path, root):
                if sandboxed:
                    raise Refusal(
                        f"{standing.show(path)} is read-only, because it controls what git or this program runs. "
                        "Leave it as it is, or set unsandboxed to ask the user."
                    )
                concerns.append(_Concern(f"Change the protected {standing.show(path)}"))
            elif not writable and not sandboxed:
                concerns.append(_Concern(f"Change {standing.show(path)}, outside the workspace"))
            elif writable and replaced and Grant("discard", encodable(str(path))) not in self._approvals:
                at_risk.append(path)
        return concerns, at_risk

    def _about_running(
        self, effect: Runs, facts: _Facts, sandboxed: bool, leaves: bool, reveals: bool = False
    ) -> list[_Concern]:
        kind: Kind = "reveal" if reveals else "run" if sandboxed else "unsandboxed"
        reason = "Type into a terminal" if effect.typed else "Run outside the sandbox" if leaves else "Run"
        if reveals or (leaves and facts.client):
            reason += ", with your secrets" if reveals else ", as you"
        if not facts.coverable or (facts.sweeps and not sandboxed and not facts.read_only):
            return [_Concern(reason)]
        calls = [call for call in facts.script.calls if facts.read_only or not programs.only_reads(call)]
        uncovered = [call for call in calls if not self._approvals.covers(call.texts, kind)]
        if not uncovered:
            return []
        prefixes = [programs.prefix(call) for call in uncovered]
        if STAGE in prefixes:
            prefixes.insert(prefixes.index(STAGE) + 1, COMMIT)
        grants = (Grant(kind, shlex.join(prefix)) for prefix in prefixes if prefix)
        return [_Concern(reason, tuple(dict.fromkeys(grants)) if all(prefixes) else ())]


def _about_secrets(named: list[str], sweeps: bool) -> list[_Concern]:
    if named:
        return [_Concern(f"Show the secret {named[0]} to a command")]
    return [_Concern("Run a command that could reach a secret")] if sweeps else []


def _is_plain(script: ShellScript) -> bool:
    def is_fixed(call: ShellCall) -> bool:
        escapes = call.program == "git" and git.escapes(call) and not programs.only_reads(call)
        return not escapes and (programs.only_reads(call) or all(word.kind != "unknown" for word in call.words))

    return script.understood and script.plain and not script.outputs and all(map(is_fixed, script.calls))


def _danger(command: str, script: ShellScript, changed: dict[Path, bool], standing: Standing) -> str | None:
    if script.too_complex:
        return "The command is too long or too deeply nested to check"
    if standing.mode == "full" and changed.get(real_path(standing.workspace.root) / ".git"):
        return "Delete the repository, with its history"
    names_git = re.search(r"(?i)\bgit\b", command)  # so a variable may stand for it
    for call in script.calls:
        if call.program != "git" and not (names_git and call.words[0].kind == "unknown"):
            continue
        folder = reach.folder_of(call.trail, standing.cwd)

        def is_path(word: Word, folder: Path = folder) -> bool:
            return reach.is_pathspec(word, folder, standing.workspace.root)

        if harm := git.destruction(call, standing.in_lane, is_path):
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
