"""Works out what the checks show about a change. What it finds, `verdict.py` turns into a status."""

import asyncio
import functools
import os
from collections.abc import Awaitable, Callable, Collection, Sequence
from dataclasses import dataclass
from typing import get_args

from msgspec.structs import replace

from sisyphus_agents.checks.runners import language_of
from sisyphus_agents.checks.spec import CheckSpec
from sisyphus_agents.evidence import exercise
from sisyphus_agents.evidence.comparison import CheckRun, Comparison, Trial
from sisyphus_agents.evidence.findings import finding
from sisyphus_agents.evidence.hollow import emptied, without_assertions
from sisyphus_agents.evidence.invariants import DELETED, SKIPPED
from sisyphus_agents.evidence.subject import Subject
from sisyphus_agents.project.files import is_documentation
from sisyphus_agents.protocol.proof import Finding, FindingKind, Proof, ProvedTest, TestEffect
from sisyphus_agents.protocol.records import Check, Violation
from sisyphus_agents.protocol.text import count

_LISTED_TESTS = 200
_LISTED_BROKEN = 50
_WITH_OUTPUT = 20


@dataclass
class Prover:
    subject: Subject
    runs: dict[CheckSpec, CheckRun]  # on the workspace as it stands
    run_trial: Callable[[CheckSpec, Trial], Awaitable[CheckRun | None]]
    violations: Sequence[Violation]
    vouched: Collection[str]  # the files that a configured check covers
    intent: str = ""

    async def prove(self) -> tuple[tuple[Check, ...], Proof]:
        lost = {(one.path, one.text) for one in self.violations if one.rule == DELETED}
        self._not_run: list[str] = []
        self._untried: list[str] = []  # files that no check is known to read
        self._comparisons = {
            wanted: Comparison(self.subject, run, functools.partial(self.run_trial, wanted), lost, self.intent == "fix")
            for wanted, run in self.runs.items()
            if run.check.state in ("passed", "failed", "no-tests")
        }
        for wanted, comparison in self._comparisons.items():
            await comparison.compare(is_found=not wanted.configured)
        tests = self._tests()
        findings = [*(one for it in self._comparisons.values() for one in it.findings), *self._of_source()]
        for run in self.runs.values():
            if run.report.problem and run.check.exit_code == 0:
                findings.append(finding("missing", "", 0, f"{run.check.name}: {run.report.problem}", run.check.name))
        ran: dict[str, set[int]] = {}
        for run in self.runs.values():
            for path, lines in run.report.lines.items() if run.check.by_test else ():
                ran.setdefault(path, set()).update(lines)
        checks = tuple(map(self._with_history, self.runs))
        if self._comparisons and all(one.state != "failed" or one.already_failing for one in checks):
            findings += await asyncio.to_thread(self._hollow, tests)
            findings += await self._unexercised(ran, any(test.effect in ("fixed", "changed") for test in tests))

        def named(*effects: TestEffect) -> tuple[str, ...]:
            return tuple(test.name for test in tests if test.effect in effects)

        return checks, Proof(
            "unverified",
            "",
            fixed=named("fixed", "changed"),
            broken=named("broken"),
            still_failing=named("still-failing"),
            findings=_capped(findings),
            passed=self._passed(),
            tests=tuple(
                one if n < _WITH_OUTPUT else replace(one, output="") for n, one in enumerate(tests[:_LISTED_TESTS])
            ),
            coverage=exercise.coverage(self.subject, ran),
            not_run=tuple(self._not_run),
            gap=self._gap(),
        )

    def _passed(self) -> int:
        return sum(len(run.report.of("passed")) for run in self.runs.values())

    def _tests(self) -> list[ProvedTest]:
        added, tests = {case.name for _, case in self.subject.new_cases()}, []
        for wanted, comparison in self._comparisons.items():
            for test in comparison.now.report.tests.values():
                if test.state != "skipped":
                    usual: TestEffect = (
                        "broken" if test.state == "failed" else "added" if test.title in added else "passing"
                    )
                    effect, output = comparison.effects.get(test.name, (usual, test.output))
                    tests.append(ProvedTest(test.name, wanted.name, effect, output))
        order = get_args(TestEffect)
        return sorted(tests, key=lambda test: order.index(test.effect))

    def _with_history(self, wanted: CheckSpec) -> Check:
        run, comparison = self.runs[wanted], self._comparisons.get(wanted)
        if run.check.state == "no-tests" and not (wanted.configured or run.report.tests) and self._passed():
            return replace(run.check, state="passed", summary="has no tests of its own")
        if comparison and comparison.failed_so_before:
            return replace(run.check, already_failing=True, waived=run.check.waived or self._says_nothing(wanted))
        if not (comparison and (failing := run.report.of("failed"))) or run.report.problem:
            return run.check
        effects = {comparison.effects[test.name][0] for test in failing} - {"flaky"}
        return replace(run.check, state="failed" if effects else "passed", already_failing=effects == {"still-failing"})

    def _says_nothing(self, wanted: CheckSpec) -> bool:
        """Whether a guessed check that fails just as it did before can leave the verdict to the tests."""
        tests = [run for one, run in self.runs.items() if one.kind == "tests"]
        # Mending it may be the task; and tests would load the extension that could not be built again.
        has_fixed = any(effect == "fixed" for one in self._comparisons.values() for effect, _ in one.effects.values())
        is_needed = (self.intent == "fix" and not has_fixed) or (wanted.kind, wanted.language) == ("build", "python")
        return wanted.kind != "tests" and not is_needed and any(run.check.state == "passed" for run in tests)

    def _of_source(self) -> list[Finding]:
        """What the text of the change shows, unless the runs have told more."""
        judged = {key for comparison in self._comparisons.values() for key in comparison.judged}
        passing = {test.title for run in self.runs.values() for test in run.report.of("passed")}
        findings = []
        for one in self.violations:
            title = one.text.partition(": ")[0].partition(" and ")[0] if one.rule == SKIPPED else one.text
            is_lost = one.rule in (DELETED, SKIPPED)
            if not (is_lost and (one.path, title) in judged) and not (one.rule == SKIPPED and title in passing):
                findings.append(one.as_finding("missing" if is_lost else "silenced"))
        return findings

    def _hollow(self, tests: list[ProvedTest]) -> list[Finding]:
        results = {test.name: test for run in self.runs.values() for test in run.report.tests.values()}
        fixed = {results[test.name].title for test in tests if test.effect in ("fixed", "changed")}
        bent = {one.path for comparison in self._comparisons.values() for one in comparison.findings}
        findings = [
            *without_assertions(self.subject, fixed),
            *(one for one in emptied(self.subject) if one.path not in bent),
        ]
        was_tried = any(comparison.saw_old_code for comparison in self._comparisons.values())
        added = [test for test in tests if test.effect == "added"]
        if self.intent in ("fix", "implement") and self.subject.changed_code and was_tried and added and not fixed:
            path, line = next(iter(self._comparisons.values())).place(results[added[0].name])
            text = f"{added[0].name} passes without the change to the code too, and no test fails without it"
            findings.append(finding("hollow", path, line, text, "passes without"))
        return findings

    async def _unexercised(self, ran: dict[str, set[int]], has_fixed: bool) -> list[Finding]:
        subject = self.subject
        paths = exercise.in_question(subject, self.vouched)
        findings = list(exercise.unrun_functions(subject, paths, ran))
        if has_fixed and len(subject.changed_code) == 1:  # a test that fails without it has read it
            return findings
        measured = {name for run in self.runs.values() for name in run.report.measured}
        compiled = {path for run in self.runs.values() for path in run.report.compiled}
        tested = {wanted.language for wanted in self._comparisons if wanted.kind == "tests"}
        code: list[str] = []
        others: list[str] = []
        unmeasured = []
        for path in (path for path in paths if path not in ran):
            language, is_new = language_of(path), subject.texts[path][0] is None
            if language and language not in measured:
                unmeasured.append(path)
            has_functions = path not in subject.functions or any(one.name for one in subject.functions[path])
            if path in compiled and not is_new:
                continue
            # A linter or a build may read code that no test does.
            (code if language in tested | measured and language and has_functions else others).append(path)
        findings += exercise.uncalled_functions(subject, unmeasured)
        if unmeasured and any(run.report.tests for run in self.runs.values()):
            self._not_run.append(f"Coverage of {count(len(unmeasured), 'file')}: the test runner has none here.")
        for group, by_tests in ((code, True), (others, False)):
            unread, unknown, untried = await exercise.unread_files(group, by_tests, self._notices)
            findings += unread
            self._untried += untried
            if unknown:
                self._not_run.append(f"Whether any check reads {', '.join(unknown[:5])}.")
        return findings

    async def _notices(self, paths: list[str], by_tests: bool) -> bool | None:
        trial = Trial("with garbage in a changed file", dict.fromkeys(paths, exercise.GARBAGE), is_spoilt=True)
        answer: bool | None = False
        for wanted, comparison in self._comparisons.items():
            if by_tests and wanted.kind != "tests" and not comparison.now.report.tests:
                continue
            spoilt = await self.run_trial(wanted, trial)
            if spoilt and not _is_worse(spoilt, comparison.now):
                continue
            if spoilt and any(os.path.basename(path) in spoilt.check.output for path in paths):
                return True
            # It may fail in any other tree.
            control = spoilt and await self.run_trial(wanted, Trial("in the other tree", {}, is_control=True))
            if spoilt and control and _is_worse(spoilt, control):
                return True
            answer = None
        return answer

    def _gap(self) -> str:
        if not all(comparison.is_whole for comparison in self._comparisons.values()):
            return "tests or their settings changed, and could not be run as they were"
        if self._untried:
            return f"whether any check reads {self._untried[0]} could not be tried"
        rest = [path for path in self.subject.texts if not is_documentation(path) and path not in self.vouched]
        if outside := next(filter(os.path.isabs, rest), None):
            return f"{outside} is outside the project, and no check of yours covers it"
        if rest and not self.vouched and all(path.startswith((".github/", ".gitlab", ".circleci/")) for path in rest):
            return "no check covers this change"
        return ""


def _is_worse(run: CheckRun, usual: CheckRun) -> bool:
    return len(run.report.of("passed")) < len(usual.report.of("passed")) or run.check.state != usual.check.state


def _capped(findings: list[Finding]) -> tuple[Finding, ...]:
    unique = list({one.id: one for one in findings}.values())
    by_kind = ([one for one in unique if one.kind == kind] for kind in get_args(FindingKind))
    # Other findings are waived one by one, so each must be listed.
    return tuple(one for own in by_kind for one in (own[:_LISTED_BROKEN] if own and own[0].kind == "broken" else own))
