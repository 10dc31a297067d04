"""Which changed files does no check read? A script must be run by something. Any other file is only not measured."""

import asyncio
import os
from collections.abc import Sequence
from pathlib import PurePosixPath

from sisyphus_agents import languages
from sisyphus_agents.checks.spec import CheckSpec
from sisyphus_agents.project.files import is_project_metadata
from sisyphus_agents.proof.change import Change
from sisyphus_agents.proof.changed_file import ChangedFile
from sisyphus_agents.proof.findings import Place, finding
from sisyphus_agents.proof.inquiry import Allowance, Answer, CouldNotJudge, Inquiry, NotMeasured
from sisyphus_agents.proof.roles import Role
from sisyphus_agents.proof.scenario import Garbage

_MOST_RUNS = 5
_QUICK_SECONDS = 8.0  # slower checks are not run again only to name a file


async def analyse(inquiry: Inquiry) -> list[Answer]:
    own_code = set(inquiry.change.own_code)
    answers: list[Answer] = []
    scripts = []
    others = []
    deleted = []
    for file in _in_question(inquiry):
        if os.path.isabs(file.path):
            answers += _judge_outside(inquiry, file)
        elif file.new is None:
            deleted.append(file)
        elif file in own_code and _does_something(file):
            scripts.append(file)
        else:
            others.append(file)
    answers += await _judge_scripts(inquiry, scripts)
    unread = [*await _unread_among(inquiry, others), *_unnoticed(inquiry.change, deleted)]
    return answers + [NotMeasured(file.path) for file in unread]


def _in_question(inquiry: Inquiry) -> list[ChangedFile]:
    """Return the changed files that no check is known to read, and that have no finding for it yet."""
    changed = inquiry.change.changed_code
    for run in inquiry.runs.values():
        inquiry.files_run.update(run.report.compiled)
    if inquiry.is_proved and len(changed) == 1:  # whatever fails without it has read it
        inquiry.files_run.add(changed[0].path)
    settled = inquiry.files_run | {found.path for found in inquiry.findings if found.kind == "unexercised"}
    return [file for file in changed if file.role is not Role.BUILD and file.path not in settled]


def _judge_outside(inquiry: Inquiry, file: ChangedFile) -> list[Answer]:
    """A file outside the project cannot be put into another tree, so only a configured check can vouch for it."""
    if file.path in inquiry.vouched:
        return []
    return [CouldNotJudge(f"{file.path} is outside the project, and no check of yours covers it")]


def _does_something(file: ChangedFile) -> bool:
    """Say whether it has new statements outside any function, or no longer parses."""
    assert file.new_source
    if languages.new_syntax_error(file.old_source, file.new_source):
        return True
    return bool(file.script_lines)


async def _judge_scripts(inquiry: Inquiry, scripts: list[ChangedFile]) -> list[Answer]:
    unread, unknown = await _sort_by_garbage(inquiry, inquiry.running_code, scripts)
    answers: list[Answer] = []
    for file in unread:
        assert file.new_source
        if not languages.new_syntax_error(file.old_source, file.new_source):
            place = Place(file.path, file.script_lines[0])
            answers.append(finding("unexercised", place, "no test runs this file", about=""))
    return answers + [NotMeasured(file.path) for file in unknown]


async def _unread_among(inquiry: Inquiry, files: list[ChangedFile]) -> list[ChangedFile]:
    metadata = [file for file in files if is_project_metadata(file.path)]
    rest = [file for file in files if not is_project_metadata(file.path)]
    unread: list[ChangedFile] = []
    if sum(inquiry.runs[check].check.seconds for check in inquiry.checks) <= _QUICK_SECONDS:
        unread, rest = await _sort_by_garbage(inquiry, inquiry.checks, rest)
    unnamed = await asyncio.to_thread(lambda: [file for file in rest if not _is_named(inquiry.change, file)])
    return metadata + unread + unnamed


def _is_named(change: Change, file: ChangedFile) -> bool:
    """Where no run can tell, a file that the project's code names is taken to be read."""
    name = PurePosixPath(file.path).stem if file.new_source else os.path.basename(file.path)
    return name in change.project.product_words or name in change.project.test_words


async def _sort_by_garbage(
    inquiry: Inquiry, checks: Sequence[CheckSpec], files: list[ChangedFile]
) -> tuple[list[ChangedFile], list[ChangedFile]]:
    """Return the files that these checks do not read, and those of which that could not be told."""
    unread: list[ChangedFile] = []
    unknown: list[ChangedFile] = []
    allowance = Allowance(inquiry, checks, _MOST_RUNS)
    groups = [sorted(files, key=lambda file: PurePosixPath(file.path).suffix)] if files else []
    while groups:
        group = groups.pop()
        is_read = await _fails_with_garbage(inquiry, checks, group) if allowance.take() else None
        if is_read is None:
            unknown += group
        elif not is_read:
            unread += group
        elif len(group) > 1:
            groups += [group[: len(group) // 2], group[len(group) // 2 :]]
        else:
            inquiry.files_run.add(group[0].path)
    return unread, unknown


async def _fails_with_garbage(inquiry: Inquiry, checks: Sequence[CheckSpec], files: list[ChangedFile]) -> bool | None:
    scenario = Garbage([file.path for file in files])
    answer: bool | None = False
    for check in checks:
        run = await inquiry.run(check, scenario)
        if run and not run.is_worse_than(inquiry.runs[check]):
            continue
        names_one = run and any(os.path.basename(file.path) in run.check.output for file in files[:100])
        if run and (names_one or not await inquiry.fails_in_any_copy(check)):
            return True
        answer = None
    return answer


def _unnoticed(change: Change, deleted: list[ChangedFile]) -> list[ChangedFile]:
    """Return the deleted files that were not just moved, and that no changed code or test had used."""
    if not deleted:
        return []
    moved = {file.new for file in change.files if file.old is None}
    used = _names_once_used(change)
    return [file for file in deleted if file.old not in moved and used.isdisjoint(_names_of(file))]


def _names_once_used(change: Change) -> set[str]:
    users = [file for file in change.files if file.old_source and (file.new is not None or file.role is Role.TEST)]
    return {part for file in users for word in file.old_words for part in word.strip("\"'").split("/")}


def _names_of(file: ChangedFile) -> set[str]:
    path = PurePosixPath(file.path)
    functions = file.old_source.functions if file.old_source else ()
    return {path.name, path.stem, *(function.name for function in functions)}
