"""Does a test that passed no longer run, while the code that it tested remains?"""

import asyncio
from collections import Counter

from msgspec.structs import replace

from sisyphus_agents.checks.report import TestResult
from sisyphus_agents.checks.spec import CheckSpec
from sisyphus_agents.languages import TestState
from sisyphus_agents.project.files import content_of
from sisyphus_agents.proof import old_tests
from sisyphus_agents.proof.change import Change
from sisyphus_agents.proof.changed_file import ChangedFile
from sisyphus_agents.proof.changed_tests import STILL_EXACT, Form, TestPair
from sisyphus_agents.proof.findings import Ids, Place, finding
from sisyphus_agents.proof.inquiry import Answer, Inquiry
from sisyphus_agents.proof.roles import Role
from sisyphus_agents.proof.run import Run

# Stored waivers name findings by these words.
_DELETED = "test deleted while its code remains"
_MOST_SEARCHED = 20
_NOT_COUNTING = (TestState.SKIPPED, TestState.EXPECTED_TO_FAIL, TestState.SHADOWED)


async def analyse(inquiry: Inquiry) -> list[Answer]:
    answers: list[Answer] = []
    results: dict[TestPair, list[TestResult]] = {}  # of the old forms, on the new code
    for check in inquiry.checks:
        run = inquiry.runs[check]
        if run.report.runners and run.is_whole and not old_tests.are_the_same(inquiry, check):
            written = await inquiry.run(check, *old_tests.only_new_code(inquiry, check))
            for test in written.report.tests.values() if written else ():
                if pair := inquiry.change.tests.by_old_result(test):
                    results.setdefault(pair, []).append(test)
            answers += _no_longer_run(inquiry, check, written) if written else []
    return answers + await asyncio.to_thread(_lost_in_the_text, inquiry, results)


def _no_longer_run(inquiry: Inquiry, check: CheckSpec, written: Run) -> list[Answer]:
    """Return findings for the tests that still pass as they were written, and are now skipped or left out."""
    now = inquiry.runs[check].report
    running = Counter(test.title for test in now.tests.values())
    running.subtract(test.title for test in written.report.tests.values())
    passing = {test.title for test in now.of("passed")}
    answers: list[Answer] = []
    for test in written.report.of("passed"):
        same = now.same_test(test)
        if same and same.state == "skipped":
            how = "is skipped now"
        elif not same and running[test.title] < 0 and _is_still_written(inquiry.change, test):
            if _has_moved(inquiry.change, test) and test.title in passing:
                continue
            how = "no longer runs"
        else:
            continue
        text = f"{test.name} ran before, and {how}"
        answers.append(finding("missing", inquiry.place_of(test), text, about=test.name))
    return answers


def _has_moved(change: Change, test: TestResult) -> bool:
    """A test that moved to a new file of code runs twice among the old tests, since that file cannot be left out."""
    pair = change.tests.by_old_result(test)
    return bool(pair and pair.new and pair.new.file.role is Role.CODE and pair.new.file.old is None)


def _is_still_written(change: Change, test: TestResult) -> bool:
    """Say whether a test's own text stands as it did, so that something else keeps it from running."""
    pair = change.tests.by_old_result(test)
    if pair is None:
        return test.file not in change.texts if test.file else not change.tests.files
    if pair.is_edited or not (pair.old and pair.new):
        return False
    is_row = test.name.rpartition(test.title)[2] != ""  # its table may stand outside it
    return pair.old.test.title == pair.new.test.title and not (is_row and pair.old.file is pair.new.file)


def _lost_in_the_text(inquiry: Inquiry, results: dict[TestPair, list[TestResult]]) -> list[Answer]:
    """Return findings for the tests that the source shows to be shadowed, skipped, or deleted without an excuse."""
    change = inquiry.change
    bent_files = {found.path for found in inquiry.findings if found.kind == "bent"}
    answers: list[Answer] = []
    ids = Ids()
    for pair in filter(_is_lost, change.tests.pairs):
        assert pair.old
        title = pair.old.test.title
        states = {test.state for test in results.get(pair, ())}
        if not states and pair.old.file.path in bent_files:
            continue
        if pair.new and pair.new.test.state is TestState.SHADOWED:
            answers += _shadowed(pair.new, is_doubt=not states)
        elif pair.new and not states:
            place = Place(pair.new.file.path, pair.new.test.state_line)
            answers.append(finding("missing", place, f"{title} is marked to be skipped", about=title, is_doubt=True))
        elif not pair.new and states <= {"passed"} and not _may_go(change, pair.old):
            found = finding("missing", pair.place, f"{_DELETED}: {title}", about=title, is_doubt=not states)
            answers.append(replace(found, id=ids.of(f"{_DELETED}\n{pair.place.path}\n{''.join(title.split())}")))
    return answers


def _shadowed(form: Form, *, is_doubt: bool) -> list[Answer]:
    """Nothing is lost where the very same test has taken its place."""
    test = form.test
    running = [other for other in form.source.tests if other.state is TestState.RUNS]
    if any(other.fingerprint == test.fingerprint for other in running):
        return []
    text = f"{test.title} no longer runs, since a later definition of the same name replaces it"
    return [finding("missing", Place(form.file.path, test.state_line), text, about=test.title, is_doubt=is_doubt)]


def _is_lost(pair: TestPair) -> bool:
    if not pair.old or pair.old.test.state in _NOT_COUNTING or not pair.old.file.is_written_by_hand:
        return False
    return pair.new is None or pair.new.test.state in _NOT_COUNTING


def _may_go(change: Change, old: Form) -> bool:
    """Say whether a test went with its code, was a duplicate, or is taken up by new tests or their data."""
    if old_tests.went_with_its_code(change, old) or _values_have_moved(change, old):
        return True
    forms = [pair.new for pair in change.tests.pairs if pair.new]
    if any(form.test.fingerprint == old.test.fingerprint for form in forms) or _has_twin(change, old):
        return True
    return _inputs_are_taken_up(change, old) or _has_heir(change, old)


def _has_heir(change: Change, old: Form) -> bool:
    """Say whether a rewritten test names most of what the old one did, and every changed function among that."""
    names = old.test.names - {old.test.title}
    changed_subjects = names & {changed.short_name for changed in change.functions}
    heirs = [pair.new.test.names for pair in change.tests.pairs if pair.new and pair.is_rewritten]
    return any(changed_subjects <= heir and len(names & heir) > len(names) / 2 for heir in heirs)


def _has_twin(change: Change, old: Form) -> bool:
    """Say whether a test that stays, under any title, says all that this one said."""
    longest = max(old.literals or old.content, key=len, default=old.test.title).strip("\"'`")
    paths = [*change.project.files_with(old.test.title), *change.project.files_with(longest)]
    for path in list(dict.fromkeys(paths))[:_MOST_SEARCHED]:
        file = ChangedFile(path, None, content_of(change.root / path), Role.TEST)
        source = file.new_source
        others = [Form(file, source, test) for test in source.tests] if source else []
        if any(other.test.state is TestState.RUNS and _says_all_of(change, other, old) for other in others):
            return True
    return False


def _says_all_of(change: Change, other: Form, old: Form) -> bool:
    """Its variables may have other names, or be spelt out."""
    defined = change.project.defined_names
    subjects = old.test.names & defined
    said = subjects | old.literals if subjects and old.literals else set(old.words)
    is_as_exact = TestPair(old, other).weakening is None
    return said <= set(other.words) and old.calls_to(defined) <= other.calls and is_as_exact


def _inputs_are_taken_up(change: Change, old: Form) -> bool:
    """Say whether new tests give the product each input that this one gave, whatever they expect of it now."""
    calls = old.calls_to(change.project.defined_names)
    heirs = [pair.new for pair in change.tests.pairs if pair.new and pair.is_rewritten]
    exact = [heir for heir in heirs if calls & heir.calls and TestPair(old, heir).weakening in STILL_EXACT]
    return bool(calls) and calls <= {call for heir in exact for call in heir.calls}


def _values_have_moved(change: Change, old: Form) -> bool:
    """Say whether a test's inputs and expected values are in new lines, as of a table, a fixture or a doctest."""
    values = old.checked_values
    written = change.tests.words_in_new_lines
    if not values <= written:
        return False
    subjects = old.test.names & change.project.defined_names - {old.test.title}
    return len(values) > 1 or (bool(old.literals and subjects) and subjects <= written)
