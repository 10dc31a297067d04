"""Puts together the proofs of changes that were made one after the other."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TypeVar

from msgspec.structs import replace

from sisyphus_agents.protocol.examples import Example
from sisyphus_agents.protocol.proof import Proof
from sisyphus_agents.protocol.records import Evidence

T = TypeVar("T")


def joined(parts: Sequence[Evidence]) -> Evidence:
    """Return the evidence for all of them. Its status is still that of the last, until it is concluded again."""
    whole = Evidence()
    for part in parts:
        checks = _latest_of_each(whole.checks, part.checks, key=lambda check: check.name)
        proof = _proof_of_both(whole, part) if whole.proof and part.proof else part.proof or whole.proof
        whole = replace(part, checks=checks, flags=_each_once(whole.flags, part.flags), proof=proof)
    return whole


def _proof_of_both(first: Evidence, second: Evidence) -> Proof:
    """Where both speak of a thing, the later holds."""
    earlier, later = first.proof, second.proof
    assert earlier and later
    run_again = {check.name for check in second.checks if check.by_test}
    proof = _with_tests_fixed_earlier(later, earlier, run_again)
    if run_again.isdisjoint(check.name for check in first.checks):
        proof = _with_other_suite(proof, earlier)
    return replace(
        proof,
        passed=max(proof.passed, len(proof.fixed)),
        findings=_latest_of_each(earlier.findings, later.findings, key=lambda finding: finding.id),
        coverage=_latest_of_each(earlier.coverage, later.coverage, key=lambda lines: lines.path),
        examples=_examples_of_both(earlier, later),
        fixed_checks=_each_once(earlier.fixed_checks, later.fixed_checks),
        not_measured=_each_once(earlier.not_measured, later.not_measured),
        not_run=_each_once(earlier.not_run, later.not_run),
        blind_spots=_each_once(earlier.blind_spots, later.blind_spots),
        remarks=_each_once(earlier.remarks, later.remarks),
        review=later.review or earlier.review,
        is_partly_compared=earlier.is_partly_compared or later.is_partly_compared,
        is_prose=earlier.is_prose and later.is_prose,
    )


def _with_tests_fixed_earlier(later: Proof, earlier: Proof, run_again: set[str]) -> Proof:
    still_fixed = set(earlier.fixed) - _tests_gone(earlier, later, run_again) - set(later.broken)
    results = [test for test in earlier.tests if test.name in still_fixed]
    return replace(
        later,
        fixed=_each_once([name for name in earlier.fixed if name in still_fixed], later.fixed),
        tests=_latest_of_each(later.tests, results, key=lambda test: test.name),
    )


def _with_other_suite(proof: Proof, earlier: Proof) -> Proof:
    """Add the counts of tests that the later proof did not run."""
    return replace(
        proof,
        passed=earlier.passed + proof.passed,
        still_failing=earlier.still_failing + proof.still_failing,
        waived=earlier.waived + proof.waived,
        related_only=earlier.related_only or proof.related_only,
    )


def _examples_of_both(earlier: Proof, later: Proof) -> tuple[Example, ...]:
    """To the later proof, the earlier change is old code. So an example that is still met keeps its first results."""
    examples = {example.id: example for example in earlier.examples}
    for example in later.examples:
        first = examples.get(example.id)
        if not (first and first.after == example.after == "passed"):
            examples[example.id] = example
    return tuple(examples.values())


def _tests_gone(earlier: Proof, later: Proof, run_again: set[str]) -> set[str]:
    """Return the tests that the later change is known to have removed. A large suite's list is cut short."""
    if later.related_only or len(later.tests) < later.passed:
        return set()
    listed = {test.name for test in later.tests}
    return {test.name for test in earlier.tests if test.check in run_again and test.name not in listed}


def _latest_of_each(earlier: Iterable[T], later: Iterable[T], key: Callable[[T], Hashable]) -> tuple[T, ...]:
    return tuple({key(item): item for item in (*earlier, *later)}.values())


def _each_once(earlier: Iterable[T], later: Iterable[T]) -> tuple[T, ...]:
    return tuple(dict.fromkeys([*earlier, *later]))
