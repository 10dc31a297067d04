"""The checks that a change calls for: those of the config, those that were found, and the user's own choices."""

import functools
import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec.structs import replace

from sisyphus_agents.checks.choices import CheckChoice, read_choices
from sisyphus_agents.checks.discover import Found, discover, tests_of_parts
from sisyphus_agents.checks.folder import Before, top_folder
from sisyphus_agents.checks.kinds import QUICKEST_FIRST, CheckKind, Origin
from sisyphus_agents.checks.kinds import MissingTool as MissingTool
from sisyphus_agents.checks.report import Report
from sisyphus_agents.config.layers import Config
from sisyphus_agents.config.schema import CheckSetting
from sisyphus_agents.project.files import files_under, is_documentation, whole_file
from sisyphus_agents.protocol.data import Data
from sisyphus_agents.protocol.errors import UsageError
from sisyphus_agents.protocol.records import KnownCheck
from sisyphus_agents.workspace.files.globs import matcher

TIMEOUT = 600.0


class CheckSpec(Data, frozen=True):
    """A command that checks the project. Its name is only a label."""

    name: str
    command: str
    cwd: Path
    timeout: float
    origin: Origin
    kind: CheckKind = "unknown"  # only discovery knows it before a run
    language: str = ""  # of one that was found
    reason: str = ""

    @property
    def configured(self) -> bool:
        """Whether the user gave the command, so that it need not ask."""
        return self.origin != "found"

    def kind_shown_by(self, report: Report) -> CheckKind:
        """Return what it does, now that it has run: whatever started a test runner is a check of tests."""
        return "tests" if report.runners else self.kind


class CheckPlan(Data, frozen=True):
    checks: list[CheckSpec]  # the quickest first
    missing: list[MissingTool]


def plan_checks(
    root: Path,
    configured: Mapping[str, CheckSetting],
    changed: Sequence[str],
    before: Before,
    choices: Mapping[str, CheckChoice] | None = None,
) -> CheckPlan:
    """Return the configured checks that cover a changed file, and found ones for the files that none covers.

    Paths are from the root. `before` gives a file as it was when the turn started. No change means every check.
    """
    choices = choices or {}
    checks, uncovered = _configured_checks(root, configured, changed, choices)
    code = [path for path in uncovered if not is_documentation(path)]
    missing: list[MissingTool] = []
    if code or not (changed or configured):
        found, missing = discover(top_folder(root, before, code, also_changed=changed))
        _add_found(checks, found)
    _apply_choices(checks, choices, root, changed)

    kept = [check for check in checks.values() if check.command]
    kept.sort(key=lambda check: (QUICKEST_FIRST.index(check.kind), check.timeout))
    return CheckPlan(kept, missing)


def wanted_checks(
    root: Path,
    configured: Mapping[str, CheckSetting],
    changed: Sequence[str],
    before: Before,
    choices: Mapping[str, CheckChoice] | None = None,
) -> list[CheckSpec]:
    """Return the checks of `plan_checks` alone."""
    return plan_checks(root, configured, changed, before, choices).checks


def _configured_checks(
    root: Path, configured: Mapping[str, CheckSetting], changed: Sequence[str], choices: Mapping[str, CheckChoice]
) -> tuple[dict[str, CheckSpec], set[str]]:
    """Return those that the change calls for, and the changed files that none of them covers."""
    checks: dict[str, CheckSpec] = {}
    uncovered = set(changed)
    for name, setting in configured.items():
        covered = covered_by(name, setting.paths, changed)
        is_dropped = name in choices and not choices[name].command
        if not is_dropped:
            uncovered -= covered
        if covered or not changed:
            reason = "in your settings"
            checks[name] = CheckSpec(name, setting.command, root, setting.timeout, "configured", reason=reason)
    return checks, uncovered


def _add_found(checks: dict[str, CheckSpec], found: Sequence[Found]) -> None:
    configured_commands = {check.command for check in checks.values()}
    for check in found:
        if check.folder.name or check.command not in configured_commands:
            name = _free_name(check, checks)
            cwd = check.folder.path
            checks[name] = CheckSpec(
                name, check.command, cwd, TIMEOUT, "found", check.kind, check.language, check.reason
            )


def _free_name(check: Found, taken: Mapping[str, CheckSpec]) -> str:
    """The user's choices are stored under these names, so their form must stay."""
    folder = check.folder.name
    plain = f"{check.kind} ({folder})" if folder else check.kind
    for name in (plain, f"{check.kind} ({folder or '.'}, {check.language})"):
        if name not in taken:
            return name
    return f"{check.kind} ({folder or '.'}, {check.command})"


def _apply_choices(
    checks: dict[str, CheckSpec], choices: Mapping[str, CheckChoice], root: Path, changed: Sequence[str]
) -> None:
    for name, choice in choices.items():
        if name in checks:
            checks[name] = replace(
                checks[name], command=choice.command, origin="chosen", kind="unknown", reason="you changed it"
            )
        elif choice.is_added and _calls_for(name, choice, changed):
            reason = choice.reason or "you added it"
            checks[name] = CheckSpec(name, choice.command, root, TIMEOUT, "chosen", reason=reason)


def _calls_for(name: str, choice: CheckChoice, changed: Sequence[str]) -> bool:
    if not changed:
        return True
    if choice.paths:
        return bool(covered_by(name, choice.paths, changed))
    return not all(map(is_documentation, changed))


def known_checks(config: Config, root: Path, *, parts_too: bool = False) -> list[KnownCheck]:
    """Return those of the whole project, then the user's choices for parts of it. Raises UsageError or OSError."""
    choices = read_choices(config.places)
    as_it_is = functools.cache(lambda path: whole_file(root / path))
    known = {
        check.name: KnownCheck(check.name, check.command, os.path.relpath(check.cwd, root), check.reason)
        for check in wanted_checks(root, config.settings.checks, (), as_it_is, choices)
    }
    covers_everything = any(not setting.paths for setting in config.settings.checks.values())
    if parts_too and not covers_everything:
        for found in tests_of_parts(top_folder(root, as_it_is)):
            name = _free_name(found, {})
            command = choices[name].command if name in choices else found.command
            known.setdefault(name, KnownCheck(name, command, found.folder.name, found.reason))
    folders = _folders_by_name(root, as_it_is) if choices.keys() - known.keys() else {}
    for name, choice in choices.items():
        reason = "you changed it" if choice.command else "you dropped it"
        check = known.get(name) or KnownCheck(name, choice.command, folders.get(name, "."), reason)
        known[name] = replace(check, is_changed=not choice.is_added)
    return list(known.values())


def _folders_by_name(root: Path, before: Before) -> dict[str, str]:
    """Return the folder of each check that a change to any file of the project could call for."""
    checks = wanted_checks(root, {}, list(files_under(root)), before)
    return {check.name: os.path.relpath(check.cwd, root) for check in checks}


def covered_by(name: str, paths: Sequence[str], changed: Sequence[str]) -> set[str]:
    """Return the changed files that a check's `paths` match, or all where it has none. Raises UsageError."""
    if not paths:
        return set(changed)
    try:
        patterns = [matcher(glob) for path in paths for glob in (path, f"{path.rstrip('/')}/**")]
    except ValueError as error:
        raise UsageError(f"checks.{name}.paths: {error}.") from None
    return {path for path in changed if any(matches(path) for matches in patterns)}
