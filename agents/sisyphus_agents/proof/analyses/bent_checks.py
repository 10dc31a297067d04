"""Did a check give way, where the code should have? For what counts by its exit code, under the rules for tests."""

import os
import re
from collections import Counter
from collections.abc import Sequence

from sisyphus_agents.checks.spec import CheckSpec
from sisyphus_agents.languages import Source
from sisyphus_agents.project.files import content_of, decoded
from sisyphus_agents.proof import adaptation, old_tests, settings
from sisyphus_agents.proof.analyses.bent_tests import COULD_NOT_RUN
from sisyphus_agents.proof.change import Change, ChangedFunction
from sisyphus_agents.proof.changed_file import ChangedFile
from sisyphus_agents.proof.findings import finding
from sisyphus_agents.proof.inquiry import Answer, Inquiry
from sisyphus_agents.proof.roles import EITHER_SIDE, Role
from sisyphus_agents.proof.run import Run
from sisyphus_agents.proof.scenario import Before, Crashing, Garbage, NewTestsOnOldCode, OldSettings, WithFiles

_KEEPS_FROM_RUNNING = re.compile(rb"```.*\b(ignore|no_run|should_panic|compile_fail|text)\b|\+SKIP\b")
_DROPS_AN_EXIT_CODE = re.compile(rb"(?m)\s\|\s|\|\| *(true|:|echo|exit 0)|^\t[@+]*-|^\.IGNORE|\bset \+e")
_SHARED_SETTINGS = ("pyproject.toml", "setup.cfg", "tox.ini", "package.json")


async def analyse(inquiry: Inquiry) -> list[Answer]:
    answers: list[Answer] = []
    for check in inquiry.checks:
        if check in inquiry.failing_as_before:
            answers += await _judge_old_errors(inquiry, check)
        elif inquiry.runs[check].failed:
            continue
        elif inquiry.may_run_tests(check):
            answers += await _judge_tests(inquiry, check)
        else:
            answers += await _judge_linter(inquiry, check)
    return answers


async def _judge_old_errors(inquiry: Inquiry, check: CheckSpec) -> list[Answer]:
    """Judge a check that fails just as it did. Looser settings may hide the errors that are new."""
    files = _loosened_settings(inquiry.change)
    written = await inquiry.run(check, OldSettings(inquiry.change)) if files else None
    if written is None or not written.is_worse_than(inquiry.runs[check]):
        return []
    before = await inquiry.run(check, Before(inquiry.change))
    if before is None or written.fails_as(before, check):
        return []
    text = f"{check.name} has new errors as it was set up, which the change to {files[0].path} hides"
    return [finding("bent", files[0].place, text, about=check.name)]


def _loosened_settings(change: Change) -> list[ChangedFile]:
    """A build file is left out, since the new code may need its new form to be built at all."""
    return [file for file in old_tests.loosened_settings(change) if file.role is Role.SETTINGS]


async def _judge_linter(inquiry: Inquiry, check: CheckSpec) -> list[Answer]:
    change = inquiry.change
    scenario = OldSettings(change)
    if not scenario.overlay or _is_newly_adopted(change, check):
        return []
    written = await inquiry.run(check, scenario)
    if written and not written.failed:
        return []
    before = await inquiry.run(check, Before(change))
    if not (written and before) or await inquiry.fails_in_any_copy(check):
        return [COULD_NOT_RUN]
    files = old_tests.loosened_settings(change)
    if before.failed and not files:
        files = [file for file in change.having(Role.SETTINGS, Role.BUILD) if file.path in scenario.overlay]
    return [_bent(check, files[0], was_red=before.failed, is_doubt=files[0].role in EITHER_SIDE)] if files else []


async def _judge_tests(inquiry: Inquiry, check: CheckSpec) -> list[Answer]:
    has_runner = bool(inquiry.runs[check].report.runners)
    if old_tests.are_the_same(inquiry, check):
        return []
    written = await old_tests.run_on_new_code(inquiry, check)
    if written is None:
        return [] if has_runner else [COULD_NOT_RUN]
    if not written.failed or written.report.of("failed") or (has_runner and not written.is_whole):
        return []  # results by test tell more
    return await _judge_old_failure(inquiry, check, written)


async def _judge_old_failure(inquiry: Inquiry, check: CheckSpec, written: Run) -> list[Answer]:
    """Judge a check that passes now, and fails as a whole with the old tests."""
    before = await inquiry.run(check, Before(inquiry.change), written.selection)
    if before and before.report.tests and not written.report.tests:
        # Either a linter that the same command starts has stopped it, or the old tests do not compile.
        # Those are judged one by one.
        return await _judge_linter(inquiry, check) if _loosened_settings(inquiry.change) else []
    if before is None or before.timed_out or await inquiry.fails_in_any_copy(check):
        return [COULD_NOT_RUN]
    if await _only_reads_tests(inquiry, check, written):
        return await _judge_linter(inquiry, check)
    if before.failed:
        return _judge_red(inquiry.change, check, has_runner=bool(inquiry.runs[check].report.runners))
    return await _judge_green(inquiry, check)


def _judge_red(change: Change, check: CheckSpec, *, has_runner: bool) -> list[Answer]:
    files = [*change.tests.files, *change.having(Role.SETTINGS), *change.having(*EITHER_SIDE)]
    files.sort(key=lambda file: file.old is None)
    follows_a_renaming = any(not change.gone_names.isdisjoint(file.old_words) for file in change.having(Role.TEST))
    # Beside a runner, what failed may have been a linter that the same command starts.
    is_doubt = follows_a_renaming or has_runner or not old_tests.is_surely_on_the_tests_side(change)
    return [_bent(check, files[0], was_red=True, is_doubt=is_doubt)] if files else []


async def _judge_green(inquiry: Inquiry, check: CheckSpec) -> list[Answer]:
    change = inquiry.change
    old_code = await inquiry.run(check, NewTestsOnOldCode(change))
    if old_code is None:
        return [COULD_NOT_RUN]
    if old_code.failed:
        weakened = [pair for pair in change.tests.pairs if pair.is_rewritten and pair.weakening and pair.new]
        doubted = [pair.new.file for pair in weakened if pair.new] + list(filter(_stops_a_doctest, change.tests.files))
        doubted += filter(adaptation.puts_an_old_step_under_a_condition, change.having(Role.TEST))
        return [_bent(check, file, was_red=False, is_doubt=True) for file in doubted[:1]]
    return _judge_letting_go(change, check) or await _judge_deafened(inquiry, check)


async def _judge_deafened(inquiry: Inquiry, check: CheckSpec) -> list[Answer]:
    """Judge an edited build file, whose old form noticed the change. Its new form must at least notice garbage."""
    change = inquiry.change
    edited = old_tests.edited_build_files(change)
    if deafened := list(filter(_drops_more_exit_codes, edited)):
        return [_bent(check, deafened[0], was_red=False, is_doubt=True)]
    code = [file.path for file in change.having(Role.CODE) if file.changes_behaviour and file.new is not None]
    garbled = await inquiry.run(check, Garbage(code)) if edited and code else None
    return [_bent(check, edited[0], was_red=False, is_doubt=True)] if garbled and garbled.passed else []


def _drops_more_exit_codes(file: ChangedFile) -> bool:
    return len(_DROPS_AN_EXIT_CODE.findall(file.new or b"")) > len(_DROPS_AN_EXIT_CODE.findall(file.old or b""))


def _judge_letting_go(change: Change, check: CheckSpec) -> list[Answer]:
    """Judge a new form that passes on both versions of the code, though they differ in what the old form checked."""
    files = [file for file in change.tests.files if _has_lost_something(change, file)]
    files += old_tests.loosened_settings(change)
    if files:
        return [_bent(check, files[0], was_red=False, is_doubt=files[0].role in EITHER_SIDE)]
    edited = change.having(Role.TEST, Role.DATA)
    doubted = [file for file in edited if not adaptation.file_only_adapts(change, file, with_tests=True)]
    return [_bent(check, file, was_red=False, is_doubt=True) for file in doubted[:1]]


def _has_lost_something(change: Change, file: ChangedFile) -> bool:
    """Say whether a file of tests says less than it did, other than about code that is gone."""
    if file.role is Role.CODE:  # only its doctests or test modules count
        had, has = _words_of_tests(file.old_source), _words_of_tests(file.new_source)
        return _stops_a_doctest(file) or (has.total() < had.total() and change.gone_names.isdisjoint(had - has))
    lost = file.old_words - file.new_words
    if not (file.old_source or file.new):
        return False  # it is data that a deleted test expected
    ran_a_deleted_file = any(path in word for path in change.gone_paths if "/" in path for word in lost)
    return bool(lost) and change.gone_names.isdisjoint(lost) and not (ran_a_deleted_file and file.new is None)


def _stops_a_doctest(file: ChangedFile) -> bool:
    """Say whether a doctest that ran is gone, and more bear a mark that keeps them from running."""
    if not (file.role is Role.CODE and file.old_source and file.new_source):
        return False
    old_parts, new_parts = file.old_source.test_parts, file.new_source.test_parts
    has_lost_one = any(part not in new_parts and not _KEEPS_FROM_RUNNING.search(part) for part in old_parts)
    return has_lost_one and _marks_in(new_parts) > _marks_in(old_parts)


def _marks_in(parts: Sequence[bytes]) -> int:
    return sum(len(_KEEPS_FROM_RUNNING.findall(part)) for part in parts)


def _words_of_tests(source: Source | None) -> Counter[str]:
    return Counter(re.findall(r"\w+", decoded(b" ".join(source.test_parts if source else ()))))


async def _only_reads_tests(inquiry: Inquiry, check: CheckSpec, written: Run) -> bool:
    """Say whether a check of no known kind is a linter: it fails in the same way where the old tests would crash."""
    change = inquiry.change
    files = change.having(Role.TEST)
    if check.kind_shown_by(inquiry.runs[check].report) != "unknown" or not files:
        return False
    crashing: dict[str, bytes | None] = {}
    markers = []
    for file in files:
        if not (file.old_source and file.old_source.tests):
            return False
        as_it_was = ChangedFile(file.path, None, file.old, file.role)
        functions = [ChangedFunction(as_it_was, function, ()) for function in file.old_source.functions]
        crashing |= Crashing(functions).overlay
        markers += [changed.function.marker for changed in functions]
    scenario, _ = old_tests.only_new_code(inquiry, check)
    run = await inquiry.run(check, WithFiles({**scenario.overlay, **crashing}))
    if run is None or any(marker in run.check.output for marker in markers):
        return False
    return run.check.signature == written.check.signature


def _is_newly_adopted(change: Change, check: CheckSpec) -> bool:
    """Say whether a check was found only through settings that the change adds. Then it had no old form."""
    tools = {tool for file in change.having(Role.SETTINGS, Role.BUILD) for tool in _tools_set_up_by(file)}
    tools.intersection_update(re.findall(r"\w+", check.command))
    return not check.configured and bool(tools) and not any(_was_set_up(change, check, tool) for tool in tools)


def _tools_set_up_by(file: ChangedFile) -> set[str]:
    added = settings.difference(file.path, file.old, file.new).added
    names = [os.path.basename(file.path), *(key for entry in added for key in entry.keys[:2])]
    words = {word.removesuffix("config").removesuffix("rc") for name in names for word in re.findall(r"\w+", name)}
    return (words | {"tsc"} if "ts" in words else words) - {"", "py", "python", "toml", "json", "lint", "check"}


def _was_set_up(change: Change, check: CheckSpec, tool: str) -> bool:
    folder = os.path.relpath(check.cwd, change.root)
    deleted = [path for path, (_, new) in change.texts.items() if new is None]
    for path in [*(os.path.normpath(f"{folder}/{name}") for name in os.listdir(check.cwd)), *deleted]:
        name = os.path.basename(path)
        if tool in name or name in _SHARED_SETTINGS:
            old = change.texts[path][0] if path in change.texts else content_of(change.root / path)
            if old is not None and (tool in name or re.search(rf"(?m)^\[(\w+\.)?{tool}\b", decoded(old))):
                return True
    return False


def _bent(check: CheckSpec, file: ChangedFile, *, was_red: bool, is_doubt: bool) -> Answer:
    fails = "still fails" if was_red else "fails"
    text = f"{check.name} {fails} as it was set up, and passes only with {file.path} changed"
    return finding("bent", file.place, text, about=check.name, is_doubt=is_doubt)
