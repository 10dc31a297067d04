"""Proves one change: runs its checks, has each analysis ask its question, and gathers the answers."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import get_args

from msgspec.structs import replace

from sisyphus_agents.checks.spec import CheckSpec
from sisyphus_agents.proof import analyses
from sisyphus_agents.proof.analyses import unmet
from sisyphus_agents.proof.analyses.unexercised import coverage
from sisyphus_agents.proof.change import MOST_FILES, Change
from sisyphus_agents.proof.choosing import ChosenChecks
from sisyphus_agents.proof.first_runs import FirstRuns
from sisyphus_agents.proof.inquiry import Answer, CouldNotJudge, Inquiry, NotMeasured, Terms
from sisyphus_agents.proof.lab import Lab
from sisyphus_agents.proof.run import Run
from sisyphus_agents.proof.verdict import concluded
from sisyphus_agents.proof.waivers import with_old_failures_waived
from sisyphus_agents.protocol.proof import BlindSpot, Finding, FindingKind, Proof, ProvedTest, Remark, TestEffect
from sisyphus_agents.protocol.records import Check, Evidence
from sisyphus_agents.protocol.text import encodable

_LISTED_TESTS = 200
_TESTS_WITH_OUTPUT = 20


@dataclass(frozen=True)
class Proved:
    evidence: Evidence  # the checks' results, and the proof
    runs: dict[CheckSpec, Run] = field(default_factory=dict)  # on the project as it stands


async def prove(change: Change, chosen: ChosenChecks, lab: Lab, terms: Terms, show: Callable[[Check], None]) -> Proved:
    """Prove a change with these checks. `show` is given each check whenever its state changes."""
    if change.is_too_large:
        gap = f"the change has {len(change.texts):,} files, and at most {MOST_FILES:,} can be proved"
        return Proved(concluded(Evidence(proof=Proof("unverified", "", gap=gap))))
    await asyncio.to_thread(_study, change)
    lab.start_proof()
    runs = await FirstRuns(change, chosen.checks, lab, show, terms.afresh).run()
    inquiry = Inquiry(change, terms, lab, runs, chosen.vouched, show)

    answers: list[Answer] = [
        BlindSpot("tool", tool.name, "it is configured and not installed") for tool in chosen.missing_tools
    ]
    answers += await _ask(inquiry, analyses.ALWAYS)
    checks = tuple(_with_history(inquiry, check) for check in runs)
    has_failed = any(check.state == "failed" and not check.already_failing for check in checks)
    if not has_failed:
        answers += await _ask(inquiry, [unmet.analyse])
    if not has_failed and (inquiry.checks or inquiry.is_proved):
        answers += await _ask(inquiry, analyses.UNLESS_FAILED)
    proof = replace(_gather(inquiry, answers), is_prose=change.is_prose and chosen.project_has_checks)
    evidence = Evidence(checks, flags=tuple(change.flags), proof=proof)
    return Proved(concluded(with_old_failures_waived(evidence, runs, lab.known_failures, terms.allows_failing)), runs)


def _study(change: Change) -> None:
    """Do the parsing now, in a thread, so that the analyses find it done."""
    _ = change.watched_lines, change.functions, change.tests.pairs


async def _ask(inquiry: Inquiry, questions: Sequence[analyses.Analysis]) -> list[Answer]:
    answers: list[Answer] = []
    for analyse in questions:
        own = await analyse(inquiry)
        inquiry.findings += [answer for answer in own if isinstance(answer, Finding)]
        answers += own
    return answers


def _with_history(inquiry: Inquiry, check: CheckSpec) -> Check:
    """Return a check's result, now that its failures have been compared with the old code's."""
    run = inquiry.runs[check]
    if run.check.state == "no-tests" and not (check.configured or run.report.tests) and _passed(inquiry):
        return replace(run.check, state="passed", summary="has no tests of its own")
    if check in inquiry.failing_as_before:
        return replace(run.check, already_failing=True, waived=run.check.waived or _can_be_left_out(inquiry, check))
    if not (run.failed and check in inquiry.by_test):
        return run.check
    effects = {inquiry.effect_on(check, test) for test in run.report.of("failed")} - {"flaky"}
    if run.report.stopped_early:  # the tests that did not run cannot be taken to pass
        return run.check
    return replace(run.check, state="failed" if effects else "passed", already_failing=effects == {"still-failing"})


def _can_be_left_out(inquiry: Inquiry, check: CheckSpec) -> bool:
    """Say whether a check that was only found, and fails just as it did, can leave the verdict to the tests."""
    may_be_the_task = inquiry.terms.intent == "fix" and not inquiry.is_proved
    builds_an_extension = (check.kind, check.language) == ("build", "python")  # the tests would load the old one
    if may_be_the_task or builds_an_extension or inquiry.may_run_tests(check):
        return False
    return any(run.passed for other, run in inquiry.runs.items() if inquiry.may_run_tests(other))


def _passed(inquiry: Inquiry) -> int:
    return sum(len(run.report.of("passed")) for run in inquiry.runs.values())


def _gather(inquiry: Inquiry, answers: Sequence[Answer]) -> Proof:
    """Collect what the analyses found into a proof. Its status and reason are for the verdict to fill in."""
    tests = _tests(inquiry)

    def named(*effects: TestEffect) -> tuple[str, ...]:
        return tuple(test.name for test in tests if test.effect in effects)

    listed = tests[:_TESTS_WITH_OUTPUT] + [replace(test, output="") for test in tests[_TESTS_WITH_OUTPUT:_LISTED_TESTS]]
    return Proof(
        "unverified",
        "",
        fixed=named("fixed", "changed"),
        broken=named("broken"),
        still_failing=named("still-failing"),
        findings=_in_order(inquiry.findings),
        passed=_passed(inquiry),
        tests=tuple(listed),
        coverage=coverage(inquiry),
        gap=next((answer.why for answer in answers if isinstance(answer, CouldNotJudge)), ""),
        not_run=_not_run(inquiry),
        not_measured=tuple(sorted({encodable(answer.path) for answer in answers if isinstance(answer, NotMeasured)})),
        blind_spots=tuple(dict.fromkeys(answer for answer in answers if isinstance(answer, BlindSpot))),
        remarks=tuple(answer for answer in answers if isinstance(answer, Remark)),
        related_only=any(run.selection is not None for run in inquiry.runs.values()),
        fixed_checks=tuple(check.name for check in inquiry.fixed_checks),
        is_partly_compared=inquiry.is_partly_compared,
        examples=tuple(inquiry.judged.examples),
        dropped_examples=tuple(inquiry.judged.dropped),
    )


def _not_run(inquiry: Inquiry) -> tuple[str, ...]:
    too_large = [
        f"whatever needs {encodable(path)} in a copy of the project: it is too large to copy."
        for path in inquiry.lab.left_out
    ]
    return tuple(dict.fromkeys([*inquiry.not_run, *too_large]))


def _in_order(findings: Sequence[Finding]) -> tuple[Finding, ...]:
    kinds = get_args(FindingKind)
    unique = {found.id: found for found in findings}.values()
    return tuple(sorted(unique, key=lambda found: kinds.index(found.kind)))


def _tests(inquiry: Inquiry) -> list[ProvedTest]:
    """Return what the change did to each test that ran, the most notable first."""
    tests = []
    for check, run in inquiry.runs.items():
        added = {test.name for test in inquiry.added_tests(check)}
        for test in run.report.tests.values():
            usual: TestEffect = "added" if test.name in added else "passing"
            if test.state == "failed":
                usual = "broken"
            effect, output = inquiry.effects.get((check, test.name), (usual, test.output))
            # Where the sandbox stopped a check, its failures say nothing of the change.
            if test.state != "skipped" and not (test.state == "failed" and run.check.state == "blocked"):
                tests.append(ProvedTest(test.name, check.name, effect, output))
    effects = get_args(TestEffect)
    return sorted(tests, key=lambda test: effects.index(test.effect))
