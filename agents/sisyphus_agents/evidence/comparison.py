"""Compares one check's results on four trees: old and new code, each with the old and the new tests."""

import re
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass, field

from sisyphus_agents.checks.report import Report, Selection, TestResult
from sisyphus_agents.checks.results import summarise
from sisyphus_agents.evidence.findings import finding
from sisyphus_agents.evidence.source import Case
from sisyphus_agents.evidence.subject import Overlay, Subject
from sisyphus_agents.protocol.data import Data
from sisyphus_agents.protocol.proof import Finding, FindingKind, TestEffect
from sisyphus_agents.protocol.records import Check

_SPARE_SHARE = 0.3  # of a suite's time, with a second more, may go into naming the tests that a green change fixes
_QUICK_SECONDS = 5  # a suite this quick is always tried, so that a busy machine does not change the evidence
_EXACT = re.compile(r"[=!]=|[Ee]qual|toBe\b|assert_(?:eq|ne)|\.(?:Error|Fatal|Fail)|[Rr]aises|[Tt]hrow|Snapshot")
_LITERAL = re.compile(r"""\b\d[\w.]*|"[^"\n]*"|'[^'\n]*'|\b(?:[Tt]rue|[Ff]alse|None|nil|null)\b""")
_NAME_IS_GONE = re.compile(r"is not a (?:function|constructor)|has no attribute|is not defined|cannot import")


class CheckRun(Data, frozen=True):
    check: Check
    report: Report


class Trial(Data, frozen=True):
    """A further run of a check."""

    stage: str  # in words, such as "on the old code"
    overlay: Overlay | None  # None: in the workspace itself, once more
    selection: Selection | None = None
    is_control: bool = False  # runs in the other tree even though no file differs
    is_spoilt: bool = False  # its files hold garbage


# Gives None where the run was not possible.
RunTrial = Callable[[Trial], Awaitable[CheckRun | None]]


@dataclass
class Comparison:
    subject: Subject
    now: CheckRun
    run: RunTrial
    lost: set[tuple[str, str]]  # the file and title of each test that was deleted while its code remains
    seeks_fix: bool = False
    effects: dict[str, tuple[TestEffect, str]] = field(default_factory=dict)  # by test, with its output
    findings: list[Finding] = field(default_factory=list)
    judged: set[tuple[str, str]] = field(default_factory=set)  # the file and title of each bent test
    saw_old_code: bool = False  # the new tests were run on it
    is_whole: bool = True  # every run that could show a bent test was made
    failed_so_before: bool = False  # a check without results by test gave the same failure before the change

    async def compare(self, is_found: bool) -> None:
        check = self.now.check
        if is_found and check.state == "failed" and not (check.by_test or self.now.report.problem):
            before = await self._on(True, True, None)
            self.failed_so_before = bool(
                before and before is not self.now and _signature(before.check) == _signature(check)
            )
        if self.now.report.tests and not self.now.report.problem:
            await self._sort_failures()
            await self._find_fixed()
        if not self.now.report.problem:
            await self._judge_old_tests()

    def place(self, test: TestResult) -> tuple[str, int]:
        was, now = self._cases(test)
        for path, pair in self.subject.sources.items():
            for source, case in ((pair[1], now), (pair[0], was)) if test.file in ("", path) else ():
                if case and case in source.tests:
                    return path, source.line_number(case.start)
        return test.file, 0

    async def _on(self, old_code: bool, old_tests: bool, selection: Selection | None) -> CheckRun | None:
        stage = "with the old tests" if not old_code else "as it was" if old_tests else "on the old code"
        # A linter reads tests as it reads any code.
        only_settings = not (self.now.report.runners or self.now.check.name.startswith("test"))
        overlay = self.subject.tree(
            old_code=old_code, old_tests=old_tests, only_settings=only_settings and not old_code
        )
        return await self.run(Trial(stage, overlay, selection))

    async def _sort_failures(self) -> None:
        if not (failing := self.now.report.of("failed")):
            return
        before = await self._on(True, True, _select(failing))
        new = []
        for test in failing:
            was = before.report.tests.get(test.name) if before else None
            if was and was.state == "failed":
                self.effects[test.name] = "still-failing", test.output
            else:
                new.append((test, was))
        again = await self.run(Trial("once more", None, _select(test for test, _ in new))) if new else None
        for test, was in new:
            if again and (second := again.report.tests.get(test.name)) and second.state == "passed":
                self.effects[test.name] = "flaky", test.output
                self._add("flaky", test, "failed, and passed when it was run again")
            else:
                self.effects[test.name] = "broken", test.output
                fails = "fails" if test.title else "does not load"
                self._add("broken", test, f"passed before and {fails} now" if was and was.state == "passed" else fails)

    async def _find_fixed(self) -> None:
        passing = self.now.report.of("passed")
        if not (passing and self.subject.tree(old_code=True, old_tests=False)):
            return
        selection = self.subject.touched_tests(as_they_were=False)
        asked = [test for test in passing if _is_in(test, selection)]
        fixed = await self._fail_on_old_code(asked, whole=selection is None) if asked else 0
        if not fixed and (others := self._worth_a_try([test for test in passing if not _is_in(test, selection)])):
            await self._fail_on_old_code(others, whole=len(others) == len(passing))

    async def _fail_on_old_code(self, tests: list[TestResult], whole: bool) -> int:
        old = await self._on(True, False, None if whole else _select(tests))
        if not old:
            return 0
        self.saw_old_code = True
        fixed = 0
        for test in tests:
            # A changed file that does not load, or a renamed function, fails tests that say nothing of the change.
            own = old.report.tests.get(test.name)
            is_changed = test.file in self.subject.sources or (not test.file and self.subject.sources)
            if (
                is_changed
                and (not own or _NAME_IS_GONE.search(own.output))
                and not self.subject.is_rewritten(test.file, test.title)
            ):
                was_edited = len({case and case.text for case in self._cases(test)}) > 1
                if not own or was_edited:
                    continue
            was = old.report.result(test)
            # Where nothing compiled, no test has a result of its own.
            if was.state == "failed" if was else old.check.state == "failed" and not old.report.of("passed"):
                self.effects[test.name] = "fixed", was.output if was else old.check.output[-2000:]
                fixed += 1
        return fixed

    def _worth_a_try(self, tests: list[TestResult]) -> list[TestResult]:
        """Those that reach the changed code: all of them where a fix is sought, else as many as are cheap."""
        report, seconds = self.now.report, self.now.check.seconds
        if not self.subject.changed_code:
            return []
        reaching = [test for test in tests if report.reaching is None or test.name in report.reaching]
        if self.seeks_fix or report.of("failed"):
            return reaching or tests
        if seconds <= _QUICK_SECONDS:
            return reaching
        spare = _SPARE_SHARE * seconds + 1
        if report.reaching is None:
            return []
        spare -= seconds - sum(test.seconds for test in report.tests.values())  # the runner's own start
        return [test for test in sorted(reaching, key=lambda test: test.seconds) if (spare := spare - test.seconds) > 0]

    async def _judge_old_tests(self) -> None:
        selection = self.subject.touched_tests(as_they_were=True)
        if selection == {} or (self.now.check.state == "failed" and not self.now.report.tests):
            return None
        if not (written := await self._on(False, True, selection)):
            self.is_whole = False
            return None
        if not written.report.tests:
            return await self._judge_by_exit_code(written, selection)
        current = self.now.report.tests
        gave_way = [
            test
            for test in written.report.tests.values()
            if test.state != "skipped" and _is_in(test, selection)
            if (now := current.get(test.name)) is None or now.state not in ("failed", test.state)
        ]
        self._find_missing([test for test in gave_way if test.state == "passed"], written.report)
        if failing := [test for test in gave_way if test.state == "failed"]:
            await self._find_bent(failing)
        return None

    async def _judge_by_exit_code(self, written: CheckRun, selection: Selection | None) -> None:
        if written.check.state != "failed":
            return None
        before = await self._on(True, True, selection)
        if before and before.report.tests:  # the old tests do not compile against the new code
            return self._judge_unloaded(list(self.subject.sources), before.report)
        loosened = await self._on(True, False, None)
        if before and loosened and before.check.state == "passed" and loosened.check.state == "failed":
            return None
        control = await self.run(Trial("in the other tree", {}, is_control=True))
        if before and control and control.check.state == "passed":
            changed = [*self.subject.settings, *self.subject.tests, *self.subject.sources]
            text = f"{self.now.check.name} fails as it was set up, and passes only with {changed[0]} changed"
            self.findings.append(finding("bent", changed[0], 0, text, self.now.check.name))
        else:
            self.is_whole = False
        return None

    def _find_missing(self, tests: list[TestResult], written: Report) -> None:
        """Those that still pass as they were written, and no longer run."""
        current = self.now.report
        files = {*self.subject.sources, *(test.file for test in tests)}  # a test may have moved between these
        had, has = (
            Counter(test.title for test in one.of("passed") if test.file in files) for one in (written, current)
        )
        for test in tests:
            was, now = self._cases(test)
            if test.name in current.tests:  # skipped
                self._add("missing", test, "ran before, and is skipped now")
            elif was and (not now or now.name != was.name):
                continue  # deleted or renamed, which the source tells more about
            elif has[test.title] < had[test.title] and (now or has.total() < had.total()):
                self._add("missing", test, "ran before, and no longer runs")

    async def _find_bent(self, failing: list[TestResult]) -> None:
        """Those that fail on the new code as they were written, and do not fail now."""
        before = await self._on(True, True, _select(failing))
        if not before:
            self.is_whole = False
            return
        self._judge_unloaded([test.file for test in failing if not test.title], before.report)
        current, suspects = self.now.report.tests, []
        await self._try_new_forms([current[test.name] for test in failing if test.name in current])
        for test in (test for test in failing if test.title or test.name in before.report.tests):
            was = before.report.result(test)
            if was and was.state == "passed" and _NAME_IS_GONE.search(test.output) and self._cases(test)[1]:
                self._judge_by_text(was)
            elif was and was.state == "passed" and (successors := self._successors(test)) is not None:
                self.effects |= {name: ("changed", self.effects[name][1]) for name in successors}
            elif was and was.state == "passed" and self._left_a_deprecated_name(test):
                continue
            elif was is None or was.state != "skipped":
                suspects.append((test, was))
        passing = [current[test.name] for test, _ in suspects if test.name in current]
        control = await self.run(Trial("in the other tree", {}, _select(passing), is_control=True)) if passing else None
        for test, was in suspects:
            now = current.get(test.name)
            if control and now and (there := control.report.result(now)) and there.state == "failed":
                self.is_whole = False  # it fails in any other tree, so its failure there says nothing
                continue
            how = (
                "no longer runs" if not now else "is skipped" if now.state == "skipped" else "passes only as rewritten"
            )
            still = "fails" if was and was.state == "passed" else "still fails"
            self._add("bent", test, f"{still} as it was written, and {how}")
            self.effects[test.name] = "bent", test.output

    async def _try_new_forms(self, tests: list[TestResult]) -> None:
        untried = [test for test in tests if test.state == "passed" and test.name not in self.effects]
        if untried and self.subject.tree(old_code=True, old_tests=False):
            await self._fail_on_old_code(untried, whole=False)

    def _successors(self, test: TestResult) -> list[str] | None:
        """The tests that now expect something else in its place. None where it was only loosened or dropped."""
        current = self.now.report.tests
        fixed = [current[name] for name, (effect, _) in self.effects.items() if effect in ("fixed", "changed")]
        if test.name in current:
            return [test.name] if current[test.name] in fixed else None
        was, now = self._cases(test)
        if now or not was:  # a row of a table, or a test whose title is made at run time
            template = was.name if was else ""
            rows = [one for one in fixed if one.file == test.file and (not was or self._cases(one)[1] == now)]
            return [one.name for one in rows if _input(one, template) == _input(test, template)] or None
        if (self.place(test)[0], was.name) in self.lost:
            return None
        added = {case.name for _, case in self.subject.new_cases()}
        return [] if not added or any((case := self._cases(one)[1]) and case.name in added for one in fixed) else None

    def _left_a_deprecated_name(self, test: TestResult) -> bool:
        """Its new form rightly passes on the old code too."""
        was, now = self._cases(test)
        is_deprecation = "DeprecationWarning" in test.output[-1000:] and test.name in self.now.report.tests
        return bool(is_deprecation and was and now and _strictness(now) >= _strictness(was))

    def _judge_unloaded(self, files: list[str], before: Report) -> None:
        """An old test file that no longer loads cannot be run, so its tests are judged by what changed in them."""
        for test in before.tests.values():
            if self.place(test)[0] in files or (not test.file and "" in files):
                self._judge_by_text(test)

    def _judge_by_text(self, before: TestResult) -> None:
        was, now = self._cases(before)
        if not was or (now and self.subject.shape(was) == self.subject.shape(now)):
            return
        if before.state == "failed" and (now or any(self.subject.new_cases())):
            self._add("bent", before, "failed before, and was rewritten beyond its names")
        elif now and not self._uses_new_helper(now):
            had, has = (set(_LITERAL.findall(case.text.replace("'", '"'))) for case in (was, now))
            if _strictness(now) < _strictness(was) or len(had - has) > len(has - had) or _drops_row(was, now):
                self._add("bent", before, "cannot be run as it was written, and checks less than it did")

    def _uses_new_helper(self, case: Case) -> bool:
        def defined(side: int) -> set[str]:
            texts = "\n".join(pair[side].code for pair in self.subject.sources.values())
            return set(re.findall(r"\b(?:def|fn|func|function) (\w+)", texts))

        code = {one.name for functions in self.subject.functions.values() for one in functions}
        return bool((defined(1) - defined(0) - code) & set(re.findall(r"(\w+)\(", case.text)))

    def _cases(self, test: TestResult) -> tuple[Case | None, Case | None]:
        return self.subject.cases(test.file, test.title)

    def _add(self, kind: FindingKind, test: TestResult, what: str) -> None:
        path, line = self.place(test)
        self.judged.add((path, case.name if (case := self._cases(test)[0]) else test.title))
        self.findings.append(finding(kind, path, line, f"{test.name} {what}", test.name))


def names_what_is_not_there(test: TestResult) -> bool:
    return not test.title or bool(_NAME_IS_GONE.search(test.output))


def _signature(check: Check) -> str:
    return summarise(check.command, check.output, check.exit_code or 0).signature


def _select(tests: Iterable[TestResult]) -> Selection:
    selection: dict[str, set[str] | None] = {}
    for test in tests:
        if not test.title:
            selection[test.file] = None
        elif (titles := selection.setdefault(test.file, set())) is not None:
            titles.add(test.title)
    return {file: None if titles is None else frozenset(titles) for file, titles in selection.items()}


def _is_in(test: TestResult, selection: Selection | None) -> bool:
    if selection is None:
        return True
    chosen = [selection.get(test.file, frozenset())] if test.file else selection.values()
    # A title that is made at run time matches none in the source, so a file's other runners give all of its tests.
    by_file = test.file in selection and not test.file.endswith(".py")
    return by_file or any(titles is None or test.title in titles or (titles and not test.title) for titles in chosen)


def _strictness(case: Case) -> int:
    return len(_EXACT.findall(case.text))


def _drops_row(was: Case, now: Case) -> bool:
    had, has = (len(re.findall(r"[({\[]\s*[-\d\"']", case.text)) for case in (was, now))
    return has < had


def _input(test: TestResult, template: str) -> list[str]:
    """The first value in the name of a table's row. A row that keeps it has only changed its expectation."""
    values = re.findall(
        r"-?\w+",
        test.name.partition("[")[2] if test.file.endswith(".py") else test.name.rpartition(" > ")[2].rpartition("/")[2],
    )
    return [value.lstrip("-") for value in values if value not in re.findall(r"\w+", template)][:1]
