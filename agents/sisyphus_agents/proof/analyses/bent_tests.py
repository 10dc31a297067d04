"""Did a test give way, where the code should have? For checks with results by test.

A test that was red must pass with the new code and everything else as it was. One that was green may be rewritten,
unless its old form now fails and its new form checks less. A new form that passes on both versions of the code is
taken to check less, unless another test pins what changed, or the edit only adapts it and it still runs that code.
"""

import re
from dataclasses import dataclass
from functools import cached_property

from sisyphus_agents import languages
from sisyphus_agents.checks.report import TestResult
from sisyphus_agents.checks.spec import CheckSpec
from sisyphus_agents.languages import Weakening
from sisyphus_agents.languages.values import Call
from sisyphus_agents.proof import adaptation, old_tests
from sisyphus_agents.proof.analyses.fixed import try_on_old_code
from sisyphus_agents.proof.change import Change
from sisyphus_agents.proof.changed_tests import STILL_EXACT, Form, TestPair
from sisyphus_agents.proof.dropped_cases import DroppedCases
from sisyphus_agents.proof.findings import finding
from sisyphus_agents.proof.inquiry import Answer, CouldNotJudge, Inquiry
from sisyphus_agents.proof.roles import Role
from sisyphus_agents.proof.run import Run, select
from sisyphus_agents.proof.scenario import Before, Crashing, ReturningNothing, left_out_by

COULD_NOT_RUN = CouldNotJudge("tests or their settings changed, and could not be run as they were")
_NOTHING = {"nil", "null", "None"}


@dataclass(frozen=True, eq=False)
class _Suspect:
    """A test that fails on the new code as it was written, and does not fail now."""

    old: TestResult
    pair: TestPair | None  # None where it is in no changed file
    successors: list[TestResult]  # what runs in its place now
    was_red: bool
    has_loaded: bool  # else its file failed as a whole, which says nothing of the test itself


@dataclass(frozen=True)
class _Charge:
    text: str
    is_doubt: bool = False


async def analyse(inquiry: Inquiry) -> list[Answer]:
    answers: list[Answer] = []
    for check in inquiry.checks:
        run = inquiry.runs[check]
        if run.report.runners and run.is_whole and not old_tests.are_the_same(inquiry, check):
            answers += await _Hearing(inquiry, check).answers()
    return answers


class _Hearing:
    def __init__(self, inquiry: Inquiry, check: CheckSpec) -> None:
        self._inquiry = inquiry
        self._change = inquiry.change
        self._check = check
        self._now = inquiry.runs[check]

    async def answers(self) -> list[Answer]:
        inquiry, check = self._inquiry, self._check
        written = await old_tests.run_on_new_code(inquiry, check)
        if written is None:
            return [COULD_NOT_RUN]
        gave_way = self._gave_way(written)
        failed_as_a_whole = written.failed and not written.report.tests
        if not (gave_way or failed_as_a_whole):
            return [] if written.is_whole else [COULD_NOT_RUN]
        # A package that did not build names neither a file nor a test.
        can_be_selected = gave_way and all(test.file or test.title for test in gave_way)
        selection = select(gave_way) if can_be_selected else written.selection
        before = await inquiry.run(check, Before(self._change), selection)
        if before is None or before.timed_out:
            return [COULD_NOT_RUN]
        return await self._judge(self._suspects(gave_way, before, failed_as_a_whole))

    async def _judge(self, suspects: list[_Suspect]) -> list[Answer]:
        await try_on_old_code(self._inquiry, self._check, _passing_successors(suspects))
        charges = [(suspect, charge) for suspect in suspects if (charge := self._charge(suspect))]
        charged = {suspect for suspect, _ in charges}
        charges += await self._charge_detached([suspect for suspect in suspects if suspect not in charged])
        bent = [suspect for suspect, _ in charges]
        accused = _passing_successors(bent)
        if accused and await self._inquiry.fails_in_any_copy(self._check, select(accused)):
            return [COULD_NOT_RUN]
        self._note_effects(suspects, bent)
        return [self._finding(suspect, charge) for suspect, charge in charges]

    def _gave_way(self, written: Run) -> list[TestResult]:
        failed = written.report.of("failed")
        hung = self._now.report.tests.get(written.report.unfinished)
        return [test for test in ([*failed, hung] if hung else failed) if not self._now.failure_of(test)]

    def _suspects(self, gave_way: list[TestResult], before: Run, failed_as_a_whole: bool) -> list[_Suspect]:
        unloaded = {test.file for test in gave_way if not test.title}
        suspects = []
        for test in gave_way:
            was_red = before.report.result(test) is not None and before.failure_of(test) is not None
            if test.title or was_red:
                suspects.append(self._suspect(test, was_red=was_red, has_loaded=True))
        for test in before.report.tests.values():
            is_unloaded = failed_as_a_whole or test.file in unloaded
            if is_unloaded and test.title and test.state != "skipped" and not self._now.failure_of(test):
                suspects.append(self._suspect(test, was_red=test.state == "failed", has_loaded=False))
        return suspects

    def _suspect(self, test: TestResult, *, was_red: bool, has_loaded: bool) -> _Suspect:
        pair = self._change.tests.by_old_result(test)
        same = self._now.report.same_test(test)
        if pair and not same and self._change.tests.has_a_retitled_namesake(pair):
            pair = None
        if same:
            successors = [same]
        elif pair:
            successors = self._results_by_pair.get(pair, [])
        else:
            successors = []
        return _Suspect(test, pair, successors, was_red, has_loaded)

    @cached_property
    def _results_by_pair(self) -> dict[TestPair, list[TestResult]]:
        results: dict[TestPair, list[TestResult]] = {}
        for test in self._now.report.tests.values():
            if pair := self._change.tests.by_new_result(test):
                results.setdefault(pair, []).append(test)
        return results

    def _charge(self, suspect: _Suspect) -> _Charge | None:
        if any(test.state == "failed" for test in suspect.successors):
            return None  # that is reported as it is
        if self._went_with_its_code(suspect):
            return None
        if suspect.was_red:
            return self._charge_red(suspect)
        if not any(test.state == "passed" for test in suspect.successors):
            return self._charge_dropped(suspect)
        return self._charge_rewritten(suspect) or self._charge_swapped(suspect)

    def _went_with_its_code(self, suspect: _Suspect) -> bool:
        pair = suspect.pair
        if pair and pair.old and not pair.new:
            return old_tests.went_with_its_code(self._change, pair.old)
        if self._now.report.same_test(suspect.old) or (pair and not pair.is_edited and not suspect.successors):
            return False
        # It is a row of a table, or has a title that is made at run time.
        return any(name.strip("\"'") in _words_of(suspect.old) for name in self._change.gone_names)

    def _charge_red(self, suspect: _Suspect) -> _Charge | None:
        pair = suspect.pair
        passes = any(test.state == "passed" for test in suspect.successors)
        uses_gone_name = bool(pair and pair.old and not self._change.gone_names.isdisjoint(pair.old.words))
        if passes and (uses_gone_name or not suspect.has_loaded):
            if pair and pair.is_rewritten:
                return _Charge("failed before, and was rewritten beyond its names", is_doubt=True)
            return None
        return _Charge(f"still fails as it was written, and {_fate_of(suspect)}", self._is_uncertain(suspect))

    def _charge_dropped(self, suspect: _Suspect) -> _Charge | None:
        """Return the charge against an old test that no longer runs as it was written, or None if it is excused."""
        pair = suspect.pair
        if not suspect.successors:
            if not suspect.has_loaded and not (pair and pair.new):
                return None  # it was deleted, and nothing shows that it would fail
            if pair is None and self._has_proving_neighbour(suspect.old):
                return None  # its title, or its group's, is made at run time, and changed with what it expects
            if pair and pair.old and pair.is_edited and self._was_replaced(pair.old):
                return None
        how = "fails" if suspect.has_loaded else "cannot be run"
        is_doubt = not suspect.has_loaded or self._is_uncertain(suspect)
        return _Charge(f"{how} as it was written, and {_fate_of(suspect)}", is_doubt)

    def _charge_rewritten(self, suspect: _Suspect) -> _Charge | None:
        pair = suspect.pair
        tells_old_from_new = any(self._is_fixed(test) for test in suspect.successors)
        if pair and pair.is_rewritten:
            return self._charge_new_form(suspect, pair, tells_old_from_new)
        if tells_old_from_new or not suspect.has_loaded or (pair and pair.is_edited):
            return None
        if self._has_lost_its_row(suspect):
            return _Charge("fails as it was written, and no longer runs", is_doubt=True)
        if self._surroundings_check_less(suspect) or self._is_newly_named_around(suspect.old):
            return _Charge("fails as it was set up, and passes only with less checked around it", is_doubt=True)
        return None

    def _charge_new_form(self, suspect: _Suspect, pair: TestPair, tells_old_from_new: bool) -> _Charge | None:
        assert pair.old and pair.new
        change = self._change
        lost = set(pair.old.words) - set(pair.new.words)
        gained = set(pair.new.words) - set(pair.old.words)
        if lost & change.gone_names and not gained & change.new_names:
            return None  # what it no longer checks is gone
        how = "fails" if suspect.has_loaded else "cannot be run"
        if pair.weakening is Weakening.FEWER_COMPARISONS and self._still_compares_all(suspect, pair.old, pair.new):
            return None
        if weakening := pair.weakening:
            is_doubt = tells_old_from_new or not suspect.has_loaded
            return _Charge(f"{how} as it was written, and now {weakening.value}", is_doubt)
        if gained & change.new_definitions:
            return None  # it is about something new, which the old code may take for undefined
        has_let_go = self._has_let_go(suspect) and not adaptation.form_only_adapts(change, pair.old, pair.new)
        # That another test notices the change is no excuse for one that has learnt to survive its own failure.
        survives = suspect.has_loaded and not tells_old_from_new and adaptation.catches_more(pair.old, pair.new)
        if has_let_go or survives:
            return _Charge("fails as it was written, and now checks only what the old code did too", is_doubt=True)
        return None

    def _still_compares_all(self, suspect: _Suspect, old: Form, new: Form) -> bool:
        """Say whether the comparisons that a test lost went to other tests, or went with a result that is gone."""
        follows_an_interface = not suspect.has_loaded and not self._change.new_interfaces.isdisjoint(new.test.names)
        keeps_its_values = old.checked_values - _NOTHING <= new.checked_values
        return (follows_an_interface and keeps_its_values) or self._was_split(old, new)

    def _charge_swapped(self, suspect: _Suspect) -> _Charge | None:
        """Charge a test whose failing case made way for another. That some test notices the change is no excuse."""
        if not suspect.has_loaded:
            return None
        old = suspect.pair.old if suspect.pair else None
        if any(map(self._is_fixed, suspect.successors)):
            value = self._dropped.whole_case_of(suspect.old)
        else:
            value = self._dropped.value_of(suspect.old, old)
        if value is None:
            return None
        return _Charge(f"fails as it was written, and no test has its case with {value} now", is_doubt=True)

    @cached_property
    def _dropped(self) -> DroppedCases:
        return DroppedCases(self._change)

    def _has_let_go(self, suspect: _Suspect) -> bool:
        """Say whether the old form noticed the change, and no test of the same functions does now."""
        if suspect.was_red or not suspect.has_loaded or any(map(self._is_fixed, suspect.successors)):
            return False
        old = suspect.pair.old if suspect.pair else None
        subjects = self._edited_names & old.test.names if old else set()
        if not subjects:
            return not self._inquiry.is_proved
        return all(subjects.isdisjoint(pair.new.test.names) for pair in self._fixed_pairs if pair.new)

    @cached_property
    def _edited_names(self) -> set[str]:
        return {changed.short_name for changed in self._change.edited_functions}

    @cached_property
    def _fixed_pairs(self) -> list[TestPair]:
        return [pair for pair, results in self._results_by_pair.items() if any(map(self._is_fixed, results))]

    async def _charge_detached(self, suspects: list[_Suspect]) -> list[tuple[_Suspect, _Charge]]:
        """Charge the tests that noticed the change, and now pass even where the changed functions do nothing."""
        change = self._change
        suspects = [suspect for suspect in suspects if self._has_let_go(suspect) or self._calls_more(suspect)]
        tests = _passing_successors(suspects)
        if not (tests and _can_be_undone_by_emptying(change)):
            return []
        # A crash would miss a test that takes its expected value from the very code that it tests.
        functions = change.edited_functions
        can_be_emptied = not left_out_by(languages.returning_nothing, functions)
        scenario = ReturningNothing(functions) if can_be_emptied else Crashing(functions)
        sabotaged = await self._inquiry.run(self._check, scenario, select(tests))
        if sabotaged is None or not sabotaged.is_whole:
            return []
        charge = _Charge("fails as it was written, and now passes even without the changed code", is_doubt=True)
        unmoved = [suspect for suspect in suspects if not any(map(sabotaged.failure_of, suspect.successors))]
        return [(suspect, charge) for suspect in unmoved if suspect.successors]

    def _calls_more(self, suspect: _Suspect) -> bool:
        """Say whether a test now calls a changed function more often, as one does that asks it what to expect."""
        pair = suspect.pair
        if not (suspect.has_loaded and pair and pair.old and pair.new):
            return False
        return any(pair.new.words.count(name) > pair.old.words.count(name) > 0 for name in self._edited_names)

    def _was_replaced(self, old: Form) -> bool:
        """Say whether tests that newly run, and fail on the old code, give the changed functions its inputs."""
        calls = old.calls_to(self._edited_names)
        heirs = [pair.new for pair in self._fixed_pairs if pair.new and not pair.ran_before]
        return bool(calls) and calls <= {call for heir in heirs for call in heir.calls}

    def _was_split(self, old: Form, new: Form) -> bool:
        """Say whether each call that a test lost is newly made by another, as exact, that fails on the old code."""
        lost = old.calls_to(self._change.project.defined_names) - new.calls
        taken_up: set[Call] = set()
        for pair in self._fixed_pairs:
            if not (pair.new and pair.is_rewritten):
                continue
            if TestPair(old, pair.new).weakening in STILL_EXACT:
                taken_up |= pair.new.calls - (pair.old.calls if pair.old else set())
        return bool(lost) and lost <= taken_up

    def _surroundings_check_less(self, suspect: _Suspect) -> bool:
        """Say whether settings ask for less, or helpers and data took hold of the changed code or gave way to it."""
        if self._is_loosened_for_all:
            return True
        # A result that belongs to no test in the source may stand for a whole program of them.
        only_adapts = self._files_only_adapt[suspect.pair is None] and not old_tests.edited_build_files(self._change)
        is_edited_doctest = suspect.pair is None and suspect.old.file in self._code_with_edited_tests
        return self._has_let_go(suspect) and (is_edited_doctest or not only_adapts)

    @cached_property
    def _code_with_edited_tests(self) -> set[str]:
        return {file.path for file in self._change.tests.files if file.changes_test_parts}

    @cached_property
    def _is_loosened_for_all(self) -> bool:
        change = self._change
        changed_names = {changed.short_name for changed in change.functions if not changed.is_new}
        surroundings = [change.tests.words_around_tests(file) for file in change.having(Role.TEST) if file.new_source]
        takes_hold = any(not changed_names.isdisjoint(has - had) for had, has in surroundings)
        return takes_hold or bool(old_tests.loosened_settings(change))

    @cached_property
    def _files_only_adapt(self) -> dict[bool, bool]:
        """Whether the files on the tests' side only adapt, by whether the tests in them count too."""
        files = self._change.having(Role.TEST, Role.DATA)
        return {
            with_tests: all(adaptation.file_only_adapts(self._change, file, with_tests=with_tests) for file in files)
            for with_tests in (False, True)
        }

    def _is_newly_named_around(self, test: TestResult) -> bool:
        """Say whether code outside the tests now names this one, as an assignment that replaces it does."""
        surroundings = map(self._change.tests.words_around_tests, self._change.having(Role.TEST))
        return any(has[test.title] > had[test.title] for had, has in surroundings)

    def _has_lost_its_row(self, suspect: _Suspect) -> bool:
        """Say whether its function still runs under the same title, but not for this case."""
        is_same_function = all(test.title == suspect.old.title for test in suspect.successors)
        return is_same_function and not self._now.report.same_test(suspect.old)

    def _is_fixed(self, test: TestResult) -> bool:
        return self._inquiry.effect_on(self._check, test) in ("fixed", "changed")

    def _has_proving_neighbour(self, old: TestResult) -> bool:
        return any(self._is_fixed(test) for test in self._now.report.tests.values() if test.file == old.file)

    def _is_uncertain(self, suspect: _Suspect) -> bool:
        """Say whether it may fail only because a file of the product's was put back."""
        is_skipped = any(test.state == "skipped" for test in suspect.successors)
        has_changed_itself = bool(suspect.pair and (suspect.pair.is_edited or is_skipped))
        return not (has_changed_itself or old_tests.is_surely_on_the_tests_side(self._change))

    def _note_effects(self, suspects: list[_Suspect], bent: list[_Suspect]) -> None:
        inquiry, check = self._inquiry, self._check
        for suspect in suspects:
            for test in filter(self._is_fixed, suspect.successors if not suspect.was_red else ()):
                inquiry.note(check, test, "changed", inquiry.effects[check, test.name][1])
        for suspect in bent:
            inquiry.note(check, suspect.old, "bent", suspect.old.output)

    def _finding(self, suspect: _Suspect, charge: _Charge) -> Answer:
        test = suspect.old
        place = suspect.pair.place if suspect.pair else self._inquiry.place_of(test)
        return finding("bent", place, f"{test.name} {charge.text}", about=test.name, is_doubt=charge.is_doubt)


def _can_be_undone_by_emptying(change: Change) -> bool:
    """Say whether the change is all inside functions, and takes away nothing that the changed tests used."""
    is_all_in_functions = all(file.changes and not file.changes.outside_lines for file in change.changed_code)
    used_what_is_gone = any(not change.gone_names.isdisjoint(file.old_words) for file in change.tests.files)
    return bool(change.edited_functions) and is_all_in_functions and not used_what_is_gone


def _passing_successors(suspects: list[_Suspect]) -> list[TestResult]:
    return [test for suspect in suspects for test in suspect.successors if test.state == "passed"]


def _fate_of(suspect: _Suspect) -> str:
    if not suspect.successors:
        return "no longer runs" if suspect.old.title else "loads only as rewritten, or not at all"
    if all(test.state == "skipped" for test in suspect.successors):
        return "is skipped"
    return "passes only as rewritten"


def _words_of(test: TestResult) -> set[str]:
    return set(re.findall(r"\w+", test.name))
