"""The checks that a change calls for: those of the config, those that were found, and the user's own choices."""

import functools
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from msgspec.structs import replace

from sisyphus_agents.checks.choices import CheckChoice, read_choices
from sisyphus_agents.checks.discover import detect, tests_of_parts
from sisyphus_agents.checks.folder import Folder
from sisyphus_agents.config.layers import Config
from sisyphus_agents.config.schema import CheckSetting
from sisyphus_agents.project.files import is_documentation, whole_file
from sisyphus_agents.protocol.data import Data
from sisyphus_agents.protocol.errors import UsageError
from sisyphus_agents.protocol.records import KnownCheck
from sisyphus_agents.workspace.files.globs import matcher

TIMEOUT = 600.0
_KINDS = ("lint", "types", "build", "tests")  # the quickest first


class CheckSpec(Data, frozen=True):
    name: str
    command: str
    cwd: Path
    timeout: float
    configured: bool  # the user named it, so it need not ask
    language: str = ""  # of one that was found
    reason: str = ""

    @property
    def kind(self) -> str:
        return next((kind for kind in _KINDS if self.name.startswith(kind[:4])), "tests")


def wanted_checks(
    root: Path,
    configured: Mapping[str, CheckSetting],
    changed: Sequence[str],
    before: Callable[[str], bytes | None],
    choices: Mapping[str, CheckChoice] | None = None,
) -> list[CheckSpec]:
    """The configured checks that cover a changed file, and found ones for the files that none covers.

    Paths are from the root. `before` gives a file as it was when the turn started. No change means every check.
    """
    checks, uncovered, choices = {}, set(changed), choices or {}
    for name, setting in configured.items():
        covered = covered_by(name, setting.paths, changed)
        uncovered -= set() if name in choices and not choices[name].command else covered
        if covered or not changed:
            checks[name] = CheckSpec(name, setting.command, root, setting.timeout, True, reason="in your settings")
    paths = tuple(sorted(path for path in uncovered if not is_documentation(path)))
    if paths or not (changed or configured):
        commands = {check.command for check in checks.values()}
        for one in detect(Folder(root, "", functools.cache(before), paths)):
            place = one.folder.name
            names = (f"{one.kind} ({place})" if place else one.kind, f"{one.kind} ({place or '.'}, {one.language})")
            name = next((name for name in names if name not in checks), f"{one.kind} ({place or '.'}, {one.command})")
            if place or one.command not in commands:
                checks[name] = CheckSpec(name, one.command, one.folder.path, TIMEOUT, False, one.language, one.reason)
    code = [path for path in changed if not is_documentation(path)]
    for name, choice in choices.items():
        if name in checks:
            checks[name] = replace(checks[name], command=choice.command, configured=True, reason="you changed it")
        elif choice.is_added and (not changed or covered_by(name, choice.paths, changed if choice.paths else code)):
            checks[name] = CheckSpec(name, choice.command, root, TIMEOUT, True, reason=choice.reason or "you added it")
    kept = (check for check in checks.values() if check.command)
    return sorted(kept, key=lambda check: (_KINDS.index(check.kind), check.timeout))


def known_checks(config: Config, root: Path, *, parts_too: bool = False) -> list[KnownCheck]:
    """Those of the project as a whole, then the user's choices for parts of it. Raises UsageError or OSError."""
    choices = read_choices(config.places)
    wanted = wanted_checks(root, config.settings.checks, (), lambda path: whole_file(root / path), choices)
    known = {one.name: KnownCheck(one.name, one.command, os.path.relpath(one.cwd, root), one.reason) for one in wanted}
    has_general = any(not setting.paths for setting in config.settings.checks.values())
    top = Folder(root, "", functools.cache(lambda path: whole_file(root / path)), ())
    for one in tests_of_parts(top) if parts_too and not has_general else ():
        name = f"tests ({one.folder.name})"
        command = choices[name].command if name in choices else one.command
        known.setdefault(name, KnownCheck(name, command, one.folder.name, one.reason))
    for name, choice in choices.items():
        reason = "you changed it" if choice.command else "you dropped it"
        known.setdefault(
            name, KnownCheck(name, choice.command, name.partition("(")[2].split(",")[0].rstrip(")") or ".", reason)
        )
        known[name] = replace(known[name], is_changed=not choice.is_added)
    return list(known.values())


def covered_by(name: str, paths: Sequence[str], changed: Sequence[str]) -> set[str]:
    try:
        patterns = [matcher(one) for path in paths for one in (path, f"{path.rstrip('/')}/**")]
    except ValueError as error:
        raise UsageError(f"checks.{name}.paths: {error}.") from None
    return {path for path in changed if not patterns or any(matches(path) for matches in patterns)}
