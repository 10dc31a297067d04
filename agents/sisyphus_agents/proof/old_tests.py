"""What several analyses ask about the tests as they were."""

import asyncio
import os
from collections import defaultdict

from sisyphus_agents.checks.report import Selection
from sisyphus_agents.checks.spec import CheckSpec
from sisyphus_agents.proof import settings
from sisyphus_agents.proof.change import Change
from sisyphus_agents.proof.changed_file import ChangedFile
from sisyphus_agents.proof.changed_tests import Form
from sisyphus_agents.proof.inquiry import Inquiry
from sisyphus_agents.proof.roles import EITHER_SIDE, Role, is_makefile
from sisyphus_agents.proof.run import Run
from sisyphus_agents.proof.scenario import OnlyNewCode


def only_new_code(inquiry: Inquiry, check: CheckSpec) -> tuple[OnlyNewCode, Selection | None]:
    """Return the tree with the old tests, and those of them that may give another result than they do now."""
    change = inquiry.change
    reported_files = {test.file for test in inquiry.runs[check].report.tests.values()}
    doctests = [file for file in change.having(Role.PROSE) if file.path in reported_files]
    scenario = OnlyNewCode(change, doctests)
    selection = change.tests.old_selection
    if selection is None or any(file.path in scenario.overlay for file in change.having(Role.SETTINGS, *EITHER_SIDE)):
        return scenario, None
    return scenario, {**selection, **dict.fromkeys(file.path for file in doctests)}


def are_the_same(inquiry: Inquiry, check: CheckSpec) -> bool:
    """Say whether the change leaves every old test, and how it is run, as it was."""
    scenario, selection = only_new_code(inquiry, check)
    if not scenario.overlay:
        return True
    return selection == {} and inquiry.runs[check].check.by_test


async def run_on_new_code(inquiry: Inquiry, check: CheckSpec) -> Run | None:
    run = await inquiry.run(check, *only_new_code(inquiry, check))
    if run and run.failed:
        await asyncio.to_thread(lambda: inquiry.change.gone_names)  # it is needed next, and reads the whole project
    return run


def went_with_its_code(change: Change, form: Form) -> bool:
    """Say whether a test that is gone used something that is gone from the product too."""
    as_names = (word.strip("\"':") for word in form.words)  # a private method is reached by a string or a symbol
    if not (change.gone_names.isdisjoint(form.words) and change.removed_function_names.isdisjoint(as_names)):
        return True
    if not change.narrowed_interfaces.isdisjoint(form.test.names):
        return True
    return form.file.new is None and not change.gone_names.isdisjoint(form.file.old_words)


def loosened_settings(change: Change) -> list[ChangedFile]:
    """Return the changed settings and build files that ask for less than they did."""
    loosened = []
    files = change.having(Role.SETTINGS, Role.BUILD)
    by_folder: defaultdict[str, dict[ChangedFile, settings.Difference]] = defaultdict(dict)
    for file in files:
        by_folder[os.path.dirname(file.path)][file] = settings.difference(file.path, file.old, file.new)
    for file in files:
        gone_paths = {os.path.relpath(path, os.path.dirname(file.path) or ".") for path in change.gone_paths}
        neighbours = by_folder[os.path.dirname(file.path)]
        difference = neighbours[file].without_moves([neighbours[other] for other in neighbours if other is not file])
        if is_makefile(file.path):
            kept = _without_steps_for_deleted_files(change, file)
            difference = difference._replace(removed=settings.difference(file.path, kept, file.new).removed)
        if difference.checks_less(change.gone_names, gone_paths):
            loosened.append(file)
    return loosened


def _without_steps_for_deleted_files(change: Change, makefile: ChangedFile) -> bytes:
    """A whole step goes with the file that it ran. Whether that file may go is asked elsewhere."""
    deleted = {os.fsencode(path) for path, (_, new) in change.texts.items() if new is None}
    lines = (makefile.old or b"").splitlines(keepends=True)
    return b"".join(line for line in lines if not line.startswith(b"\t") or deleted.isdisjoint(line.split()))


def edited_build_files(change: Change) -> list[ChangedFile]:
    return [file for file in change.having(Role.BUILD) if file.old is not None and file.new is not None]


def is_surely_on_the_tests_side(change: Change) -> bool:
    """Say whether nothing that was put back could be the product's."""
    return not any(file.old is not None or file.role is Role.DATA for file in change.having(*EITHER_SIDE))
