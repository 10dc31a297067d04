"""Which changed files does no check read? A script must be run by something. Any other file is only not measured."""

import asyncio
import os
import re
from collections.abc import Mapping
from pathlib import PurePosixPath

from sisyphus_agents import languages
from sisyphus_agents.checks.related import related_tests
from sisyphus_agents.checks.report import Selection
from sisyphus_agents.checks.spec import CheckSpec
from sisyphus_agents.project.files import is_project_metadata
from sisyphus_agents.project.migrations import is_migration
from sisyphus_agents.proof.change import Change
from sisyphus_agents.proof.changed_file import ChangedFile
from sisyphus_agents.proof.findings import Place, finding
from sisyphus_agents.proof.inquiry import Allowance, Answer, CouldNotJudge, Inquiry, NotMeasured
from sisyphus_agents.proof.roles import Role
from sisyphus_agents.proof.run import Run, select
from sisyphus_agents.proof.scenario import Garbage

_MOST_RUNS = 5
_QUICK_SECONDS = 8.0  # slower checks are not run again only to name a file
_NEAREST_SECONDS = 8.0  # of their tests, which are run to see whether a template is rendered
_TEMPLATE = re.compile(
    r"(^|/)(templates?|views|partials|layouts)/.*\.(html?|txt|md|xml)$"
    r"|\.(html|jinja2?|j2|njk|twig|liquid|hbs|handlebars|mustache|ejs|erb|pug|mako|tmpl|gohtml)$"
)

# The checks to run, each with the tests to pick, or None for all.
Readers = Mapping[CheckSpec, Selection | None]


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
    if any(check.kind == "migrations" for check in inquiry.checks):
        inquiry.files_run.update(file.path for file in changed if is_migration(file.path, file.new))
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
    unread, unknown = await _sort_by_garbage(inquiry, dict.fromkeys(inquiry.running_code), scripts)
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
    if sum(inquiry.runs[check].check.seconds for check in inquiry.checks) <= _QUICK_SECONDS:
        unread, unknown = await _sort_by_garbage(inquiry, dict.fromkeys(inquiry.checks), rest)
    else:
        templates = [file for file in rest if _TEMPLATE.search(file.path)]
        nearest = await asyncio.to_thread(_tests_nearest_to, inquiry, templates)
        unread, unknown = await _sort_by_garbage(inquiry, nearest, templates)
        unknown += [file for file in rest if not _TEMPLATE.search(file.path)]
    unnamed = await asyncio.to_thread(lambda: [file for file in unknown if not _is_named(inquiry.change, file)])
    return metadata + unread + unnamed


def _tests_nearest_to(inquiry: Inquiry, templates: list[ChangedFile]) -> Readers:
    """Return, for each suite, the tests that are likeliest to render these, as many as run quickly. Blocks."""
    if not templates:
        return {}
    change = inquiry.change
    names = {os.path.basename(file.path) for file in templates}
    users = [path for name in sorted(names) for path in change.project.files_with(name)]
    related = related_tests(change.root, [*users, *change.texts])
    ranks = {path: rank for rank, path in enumerate(related)}
    readers = {}
    for check in inquiry.by_test:
        passing = inquiry.runs[check].report.of("passed")
        seconds_left = _NEAREST_SECONDS
        chosen = []
        for test in sorted(passing, key=lambda test: ranks.get(test.file, len(ranks))):
            if test.seconds <= seconds_left:
                seconds_left -= test.seconds
                chosen.append(test)
        if chosen:
            readers[check] = select(chosen)
    return readers


def _is_named(change: Change, file: ChangedFile) -> bool:
    """Where no run can tell, a file that the project's code names is taken to be read.

    A template is named by its view, whether or not any test goes there.
    """
    if _TEMPLATE.search(file.path):
        return False
    name = PurePosixPath(file.path).stem if file.new_source else os.path.basename(file.path)
    return name in change.project.product_words or name in change.project.test_words


async def _sort_by_garbage(
    inquiry: Inquiry, readers: Readers, files: list[ChangedFile]
) -> tuple[list[ChangedFile], list[ChangedFile]]:
    """Return the files that these checks do not read, and those of which that could not be told."""
    unread: list[ChangedFile] = []
    unknown: list[ChangedFile] = []
    allowance = Allowance(inquiry, list(readers), _MOST_RUNS)
    groups = [sorted(files, key=lambda file: PurePosixPath(file.path).suffix)]
    while groups:
        if not (group := groups.pop()):
            continue
        garbage = Garbage([file.path for file in group])
        failed, is_sure = await _first_to_fail(inquiry, readers, garbage) if allowance.take() else (None, False)
        if failed is None:
            (unread if is_sure else unknown).extend(group)
        elif len(group) == 1:
            inquiry.files_run.add(group[0].path)
        elif read := garbage.quoted_in(failed):
            inquiry.files_run.update(read)
            groups.append([file for file in group if file.path not in read])
        else:
            groups += [group[: len(group) // 2], group[len(group) // 2 :]]
    return unread, unknown


async def _first_to_fail(inquiry: Inquiry, readers: Readers, garbage: Garbage) -> tuple[Run | None, bool]:
    """Return the run of a check or an example that the garbage makes worse, and whether every check was tried."""
    is_sure = True
    for check, selection in readers.items():
        run = await inquiry.run(check, garbage, selection)
        if run and not run.is_worse_than(inquiry.runs[check]):
            continue
        names_one = run and any(os.path.basename(path) in run.check.output for path in garbage.paths[:100])
        if run and (names_one or not await inquiry.fails_in_any_copy(check, selection)):
            return run, True
        is_sure = False
    return await inquiry.failing_example(garbage), is_sure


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
