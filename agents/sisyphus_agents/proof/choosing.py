"""Chooses the checks for a change. It blocks."""

from collections.abc import Sequence
from dataclasses import dataclass

from sisyphus_agents.checks.choices import read_choices
from sisyphus_agents.checks.spec import CheckPlan, CheckSpec, MissingTool, covered_by, plan_checks
from sisyphus_agents.config.layers import Config
from sisyphus_agents.project.files import is_documentation, whole_file
from sisyphus_agents.proof.change import Change
from sisyphus_agents.protocol.files import Texts


@dataclass(frozen=True)
class ChosenChecks:
    checks: Sequence[CheckSpec] = ()
    missing_tools: Sequence[MissingTool] = ()
    vouched: frozenset[str] = frozenset()  # the changed files that a configured check covers
    project_has_checks: bool = True  # though this change may call for none of them


def choose_checks(config: Config, change: Change, paths: Sequence[str] = (), *, and_all: bool = False) -> ChosenChecks:
    """Return the checks as the project had them before the change, or as it has them now where it had none.

    They are those for `paths`, or else for the changed files. `and_all` adds the rest of the project's.
    """
    if change.is_too_large:
        return ChosenChecks()
    paths = paths or list(change.texts)
    plan = _plan(config, change, paths, change.texts, and_all)
    if not plan.checks:
        plan = _plan(config, change, paths, {}, and_all)
    names = {check.name for check in plan.checks}
    configured = [(name, setting) for name, setting in config.settings.checks.items() if name in names]
    vouched = {path for name, setting in configured for path in covered_by(name, setting.paths, list(change.texts))}
    has_checks = bool(plan.checks or _plan(config, change, paths, {}, and_all=True).checks)
    return ChosenChecks(plan.checks, plan.missing, frozenset(vouched), has_checks)


def _plan(config: Config, change: Change, paths: Sequence[str], old: Texts, and_all: bool) -> CheckPlan:
    def before(path: str) -> bytes | None:
        return old[path][0] if path in old else whole_file(change.root / path)

    choices = read_choices(config.places)
    plan = plan_checks(change.root, config.settings.checks, paths, before, choices)
    # A file that calls for no check of its own may still be read by one of the project's.
    calls_for_none = not plan.checks and not all(map(is_documentation, paths))
    if not (and_all or calls_for_none):
        return plan
    whole = plan_checks(change.root, config.settings.checks, (), before, choices)
    names = {check.name for check in plan.checks}
    more = [check for check in whole.checks if check.name not in names and (and_all or not check.configured)]
    return CheckPlan(plan.checks + more, plan.missing or whole.missing)
