"""Does a new test run a function without checking its work? Then it passes where the function does nothing."""

from collections.abc import Sequence

from sisyphus_agents import languages
from sisyphus_agents.checks.report import TestResult
from sisyphus_agents.checks.spec import CheckSpec
from sisyphus_agents.languages import TestState
from sisyphus_agents.languages.values import gives_a_constant, takes_input
from sisyphus_agents.proof.change import ChangedFunction
from sisyphus_agents.proof.findings import Place, finding
from sisyphus_agents.proof.inquiry import Allowance, Answer, Inquiry
from sisyphus_agents.proof.run import select
from sisyphus_agents.proof.scenario import Crashing, ReturningNothing, left_out_by

_MOST_FUNCTIONS = 6


async def analyse(inquiry: Inquiry) -> list[Answer]:
    answers = _always_skipped(inquiry)
    functions = _in_question(inquiry)
    for check in inquiry.running_code if functions else ():
        if inquiry.runs[check].check.by_test:
            answers += await _judge_tests(inquiry, check, functions)
        elif not inquiry.by_test:
            answers += await _judge_check(inquiry, check, functions)
    answers = answers or _accepting_any_value(inquiry)
    slipped_in = [] if answers else _slipped_into_old_tests(inquiry)
    for check in inquiry.running_code[:1] if slipped_in else ():
        answers += await _judge_check(inquiry, check, slipped_in)
    return answers


def _accepting_any_value(inquiry: Inquiry) -> list[Answer]:
    """Return findings for the new functions whose tests would notice only that they gave nothing at all."""
    answers: list[Answer] = []
    edited = [pair.new for pair in inquiry.change.tests.pairs if pair.new and pair.is_edited]
    if all(languages.accepts_an_empty_result(form.source, form.test) for form in edited):
        for changed in inquiry.change.functions:
            own = [form for form in edited if changed.is_new and changed.short_name in form.test.names]
            for form in own[:1]:
                text = f"{form.test.title} asks only that {changed.name} gives a result, and no test says which"
                answers.append(finding("hollow", form.place, text, about=form.test.title))
    return answers


def _slipped_into_old_tests(inquiry: Inquiry) -> list[ChangedFunction]:
    """Return the new functions that no new test is there for, and that no assertion names."""
    change = inquiry.change
    if change.tests.added or len(inquiry.running_code) != 1:
        return []
    trees = [file.new_source.tree for file in change.tests.files if file.new_source]
    if not trees:
        return []
    assertions = [tree.tokens_in(part.start, part.end) for tree in trees for part in tree.parts("assertion", "failure")]
    asserted = {token.text for tokens in assertions for token in tokens}
    unnamed = [changed for changed in change.functions if changed.is_new and changed.short_name not in asserted]
    return _worth_emptying(unnamed)


def _always_skipped(inquiry: Inquiry) -> list[Answer]:
    """Beside a new test that runs, a skipped one may well be too slow for every day."""
    added = inquiry.change.tests.added
    if inquiry.is_proved or not inquiry.change.own_code or any(form.test.state is TestState.RUNS for form in added):
        return []
    skipped = [form for form in added if form.test.state is TestState.SKIPPED]
    return [
        finding("hollow", form.place, f"the new {form.test.title} is always skipped", about=form.test.title)
        for form in skipped
    ]


def _in_question(inquiry: Inquiry) -> list[ChangedFunction]:
    """Return the functions that only new tests may reach. One that fails without the change speaks for the old ones."""
    change = inquiry.change
    if not (change.tests.added or any(file.old is None for file in change.tests.support)):
        return []
    unexercised = {(found.path, found.line) for found in inquiry.findings if found.kind == "unexercised"}
    functions = [changed for changed in change.functions if changed.place not in unexercised]
    functions = [changed for changed in functions if changed.is_new or not inquiry.is_proved]
    return _worth_emptying(functions)


def _worth_emptying(functions: list[ChangedFunction]) -> list[ChangedFunction]:
    left_out = left_out_by(languages.returning_nothing, functions)
    functions = [changed for changed in functions if changed not in left_out]
    return [changed for changed in functions if not (_fails_tests(changed) or _is_a_constant(changed))]


def _is_a_constant(changed: ChangedFunction) -> bool:
    """A method may be a default for its subclasses. A plain function that ignores its input is a stub."""
    source = changed.file.new_source
    assert source
    may_be_constant = "." in changed.name or not takes_input(source, changed.function)
    return may_be_constant and gives_a_constant(source, changed.function)


def _fails_tests(changed: ChangedFunction) -> bool:
    """Say whether a function is an assertion for tests to call, which rightly does nothing while all is well."""
    assert changed.file.new_source
    function = changed.function
    failures = changed.file.new_source.tree.parts("failure")
    return any(function.first_line <= part.node.start_point.row + 1 <= function.last_line for part in failures)


async def _judge_tests(inquiry: Inquiry, check: CheckSpec, functions: list[ChangedFunction]) -> list[Answer]:
    added = [test for test in inquiry.added_tests(check) if test.state == "passed"]
    quiet = await _passing_without(inquiry, check, functions, added)
    if not quiet or (len(functions) == 1 and len(quiet) < len(added)):
        return []
    answers: list[Answer] = []
    allowance = Allowance(inquiry, [check], _MOST_FUNCTIONS)
    for changed in _named_first(inquiry, functions, quiet):
        if not allowance.take():
            break
        if len(await _passing_without(inquiry, check, [changed], added)) < len(added):
            continue
        reaching = await _reaching(inquiry, check, changed, quiet)
        if reaching:
            answers.append(_finding(inquiry.place_of(reaching[0]), reaching[0].title, changed))
    return answers


async def _passing_without(
    inquiry: Inquiry, check: CheckSpec, functions: Sequence[ChangedFunction], tests: list[TestResult]
) -> list[TestResult]:
    """Return those of the tests that still pass where these functions do nothing."""
    run = await inquiry.run(check, ReturningNothing(functions), select(tests)) if tests else None
    if run is None:
        return []
    return [test for test in tests if (result := run.report.same_test(test)) and result.state == "passed"]


async def _reaching(
    inquiry: Inquiry, check: CheckSpec, changed: ChangedFunction, quiet: list[TestResult]
) -> list[TestResult]:
    """Return those of the quiet tests that reach a function, provided that no older test does."""
    crashing = Crashing([changed])
    few = await inquiry.run(check, crashing, select(quiet))
    reaching = [test for test in quiet if few and (failure := few.failure_of(test)) and failure.title]
    every = await inquiry.run(check, crashing) if reaching else None
    if every is None:
        return []
    added = {test.name for test in inquiry.added_tests(check)}
    older = [test for test in inquiry.runs[check].report.of("passed") if test.name not in added]
    return [] if any(every.failure_of(test) for test in older) else reaching


def _named_first(inquiry: Inquiry, functions: list[ChangedFunction], tests: list[TestResult]) -> list[ChangedFunction]:
    pairs = [inquiry.change.tests.by_new_result(test) for test in tests]
    names = {name for pair in pairs if pair and pair.new for name in pair.new.test.names}
    return sorted(functions, key=lambda changed: changed.short_name not in names)


async def _judge_check(inquiry: Inquiry, check: CheckSpec, functions: list[ChangedFunction]) -> list[Answer]:
    """With no results by test, a new function is put down to the changed test file that names it."""
    answers: list[Answer] = []
    usual = inquiry.runs[check]
    allowance = Allowance(inquiry, [check], _MOST_FUNCTIONS)
    for changed in functions:
        name = changed.short_name
        files = [file for file in inquiry.change.tests.files if name in file.new_words and name not in file.old_words]
        if not (changed.is_new and files and allowance.take()):
            continue
        emptied = await inquiry.run(check, ReturningNothing([changed]))
        crashed = await inquiry.run(check, Crashing([changed])) if emptied and not emptied.failed else None
        if crashed and crashed.is_worse_than(usual):
            answers.append(_finding(files[0].place, files[0].path, changed))
    return answers


def _finding(place: Place, title: str, changed: ChangedFunction) -> Answer:
    text = f"{title} is the only test that runs {changed.name}, and it passes where {changed.name} does nothing"
    return finding("hollow", place, text, about=title)
