"""Is the changed code that does something run by anything? Coverage tells where it can, and else a crash does."""

import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field

from sisyphus_agents import languages
from sisyphus_agents.languages import Ability, Function
from sisyphus_agents.project.files import decoded
from sisyphus_agents.proof.change import ChangedFunction
from sisyphus_agents.proof.changed_file import ChangedFile
from sisyphus_agents.proof.findings import Place, finding
from sisyphus_agents.proof.inquiry import Allowance, Answer, CouldNotJudge, Inquiry
from sisyphus_agents.proof.roles import Role
from sisyphus_agents.proof.run import Run
from sisyphus_agents.proof.scenario import Crashing, left_out_by
from sisyphus_agents.protocol.proof import BlindSpot, ChangedLines
from sisyphus_agents.protocol.text import count

_MOST_RUNS = 8
_NOT_WRITTEN = re.compile(r"NotImplemented|\b(todo|unimplemented)!")
_CONDITION = re.compile(r"(\} *)?(else +|el|els)?if\b")
_DECLARED = re.compile(r"(?m)^@.*(abstract|overload|dispatch)")
_QUOTED_SOURCE = re.compile(r"(?m)^\W*\d+ *\|.*$")  # compilers and Jest show the lines around a fault
_METHODS_OF_AN_ERROR = frozenset({"Error", "Unwrap", "fmt", "source", "what", "__str__", "__repr__", "to_s", "message"})
_ERROR_TYPE = re.compile(r"(?i)(err|error|exception)$")
_Trial = Callable[[Inquiry, Sequence[ChangedFunction]], Awaitable[tuple[Run | None, bool]]]


@dataclass
class _Sorted:
    unreached: list[ChangedFunction] = field(default_factory=list)
    untried: list[ChangedFunction] = field(default_factory=list)  # there was no time for them
    unknown: list[ChangedFunction] = field(default_factory=list)  # the run was not possible


async def analyse(inquiry: Inquiry) -> list[Answer]:
    change = inquiry.change
    ran = lines_run(inquiry)
    inquiry.files_run.update(path for path, lines in ran.items() if lines)
    functions = [changed for changed in change.functions if changed.function not in change.reworded_functions]
    functions = [changed for changed in functions if not _only_words_an_error(changed)]
    unreached, suspects = _sort_by_coverage(inquiry, functions, ran)

    left_out = left_out_by(languages.crashing, suspects)
    crashed = await _sort_by_crashing(inquiry, [changed for changed in suspects if changed not in left_out], _by_checks)
    unreached = await _unreached_by_examples(inquiry, unreached + crashed.unreached)
    not_known_to_run = {*unreached, *left_out, *crashed.untried, *crashed.unknown}
    inquiry.files_run.update(changed.file.path for changed in functions if changed not in not_known_to_run)
    findings = [_finding(inquiry, changed) for changed in unreached]
    branches = _branches_never_taken(inquiry, [changed for changed in functions if changed not in unreached], ran)
    return [*findings, *branches, *_stubs(inquiry), *_limits(inquiry, left_out, crashed)]


def _only_words_an_error(changed: ChangedFunction) -> bool:
    """Say whether it is the method that a language asks of an error's type, for its message or its cause."""
    owner, _, method = changed.name.rpartition(".")
    if not (owner and changed.is_new and method in _METHODS_OF_AN_ERROR):
        return False
    return method == "Error" or bool(_ERROR_TYPE.search(owner)) or f"Error for {owner}" in decoded(changed.file.new)


def _sort_by_coverage(
    inquiry: Inquiry, functions: list[ChangedFunction], ran: dict[str, set[int]]
) -> tuple[list[ChangedFunction], list[ChangedFunction]]:
    """Return the functions that no test runs, and those of which coverage cannot tell."""
    unreached = []
    suspects = []
    for changed in functions:
        lines = ran.get(changed.file.path)
        if lines and inquiry.is_proved_by_checks and lines.isdisjoint(changed.function.statement_lines):
            suspects.append(changed)  # something noticed the change, perhaps in a process that coverage does not follow
        elif lines and lines.isdisjoint(changed.lines):
            unreached.append(changed)
        elif not lines or not _coverage_can_tell(inquiry, changed):
            suspects.append(changed)
    return unreached, [] if _is_run_by_a_fixed_test(inquiry) else suspects


async def _unreached_by_examples(inquiry: Inquiry, functions: list[ChangedFunction]) -> list[ChangedFunction]:
    if not inquiry.judged.examples:
        return functions
    left_out = left_out_by(languages.crashing, functions)
    tried = [changed for changed in functions if changed not in left_out]
    crashed = await _sort_by_crashing(inquiry, tried, _by_examples)
    not_reached = {*left_out, *crashed.unreached, *crashed.untried}
    return [changed for changed in functions if changed in not_reached]


def lines_run(inquiry: Inquiry) -> dict[str, set[int]]:
    """Return, by file, the watched lines that any test ran. Line 0 says only that the file was loaded."""
    ran: dict[str, set[int]] = {}
    for check in inquiry.by_test:
        for path, lines in inquiry.runs[check].report.lines.items():
            ran.setdefault(path, set()).update(lines)
    return ran


def coverage(inquiry: Inquiry) -> tuple[ChangedLines, ...]:
    ran = lines_run(inquiry)
    rows = []
    for file in inquiry.change.changed_code:
        if file.changes and file.path in ran:
            changed = {line for function in file.changes.functions for line in function.lines}
            changed.update(file.changes.outside_lines)
            hit = tuple(sorted(changed & ran[file.path]))
            if changed:
                rows.append(ChangedLines(file.path, len(hit), tuple(sorted(changed - ran[file.path])), hit))
    return tuple(rows)


def _branches_never_taken(inquiry: Inquiry, functions: list[ChangedFunction], ran: dict[str, set[int]]) -> list[Answer]:
    """Return findings where nothing notices the change, since the tests only pass its new conditions by."""
    answers: list[Answer] = []
    for changed in () if inquiry.is_proved else filter(_only_gained_statements, functions):
        assert changed.file.new_source
        lines = ran.get(changed.file.path, set())
        run = [changed.file.new_source.tree.line_text(line) for line in changed.lines if line in lines]
        unrun = [line for line in changed.lines if line not in lines]
        if run and unrun and all(map(_CONDITION.match, run)):
            text = f"no test takes the new branch of {changed.name}"
            place = Place(changed.file.path, unrun[0])
            answers.append(finding("unexercised", place, text, about=f"a branch of {changed.name}"))
    return answers


def _only_gained_statements(changed: ChangedFunction) -> bool:
    if changed.old is None:
        return False
    return len(changed.function.statement_lines) - len(changed.old.statement_lines) == len(changed.lines)


def _coverage_can_tell(inquiry: Inquiry, changed: ChangedFunction) -> bool:
    """A function's first line runs when it is defined, and a test that is expected to fail runs lines in vain."""
    if changed.function.line in changed.lines and not _was_called(inquiry, changed):
        return False
    if not changed.is_new:
        return True
    return not any(test.state == "skipped" for check in inquiry.by_test for test in inquiry.added_tests(check))


def _was_called(inquiry: Inquiry, changed: ChangedFunction) -> bool:
    reports = [inquiry.runs[check].report for check in inquiry.by_test]
    return any(changed.function.line in report.called.get(changed.file.path, ()) for report in reports)


def _is_run_by_a_fixed_test(inquiry: Inquiry) -> bool:
    """Say whether one old function is all that changed, so that whatever fails without the change has run it."""
    change = inquiry.change
    if len(change.functions) != 1 or len(change.changed_code) != 1 or change.functions[0].is_new:
        return False
    changes = change.functions[0].file.changes
    has_fixed_test = any(effect in ("fixed", "changed") for effect, _ in inquiry.effects.values())
    return bool(has_fixed_test and changes and len(changes.functions) == 1 and not changes.outside_lines)


async def _sort_by_crashing(inquiry: Inquiry, functions: list[ChangedFunction], try_crashes: _Trial) -> _Sorted:
    """Make them all crash, strike off those that a failure names, and try the rest again."""
    result = _Sorted()
    allowance = Allowance(inquiry, inquiry.running_code, _MOST_RUNS)
    groups = [functions] if functions else []
    while groups:
        group = groups.pop()
        if not allowance.take():
            result.untried += group
            continue
        crashed, is_sure = await try_crashes(inquiry, group)
        if crashed is None:
            (result.unreached if is_sure else result.unknown).extend(group)
            continue
        said = _failures_of(crashed)
        unnamed = [changed for changed in group if changed.function.marker not in said]
        if len(unnamed) < len(group):
            groups += [unnamed] if unnamed else []
        elif len(group) > 1:
            groups += [group[: len(group) // 2], group[len(group) // 2 :]]
    return result


async def _by_examples(inquiry: Inquiry, group: Sequence[ChangedFunction]) -> tuple[Run | None, bool]:
    return await inquiry.failing_example(Crashing(group)), True


async def _by_checks(inquiry: Inquiry, group: Sequence[ChangedFunction]) -> tuple[Run | None, bool]:
    """Return the run of a check that these crashes make worse, if any, and whether every check could be tried."""
    scenario = Crashing(group)
    is_sure = True
    for check in inquiry.running_code:
        run = await inquiry.run(check, scenario)
        if run is None:
            is_sure = False
        elif run.is_worse_than(inquiry.runs[check]):
            said = _failures_of(run)
            if any(changed.function.marker in said for changed in group) or not await inquiry.fails_in_any_copy(check):
                return run, True
            is_sure = False
    return None, is_sure


def _failures_of(run: Run) -> str:
    outputs = [test.output for test in run.report.of("failed")]
    return _QUOTED_SOURCE.sub("", "\n".join(outputs if any(outputs) else [run.check.output]))


def _stubs(inquiry: Inquiry) -> list[Answer]:
    """Return findings for functions that only say that they are not written. A new method may just be abstract."""
    answers: list[Answer] = []
    tested = {word for file in inquiry.change.tests.files if file.role is Role.TEST for word in file.new_words}
    for file in inquiry.change.own_code:
        for change in file.changes.functions if file.changes else ():
            name = change.function.name
            is_owed = change.old.does_something if change.old else "." not in name
            if is_owed and name not in tested and _is_stub(file, change.function):
                place = Place(file.path, change.function.line)
                answers.append(finding("unexercised", place, f"{name} is a stub that no test runs", about=name))
    return answers


def _is_stub(file: ChangedFile, function: Function) -> bool:
    if function.does_something or function.is_test or not file.new_source:
        return False
    lines = map(file.new_source.tree.line_text, range(function.first_line, function.last_line + 1))
    text = "\n".join(lines)
    return bool(_NOT_WRITTEN.search(text)) and not _DECLARED.search(text)


def _finding(inquiry: Inquiry, changed: ChangedFunction) -> Answer:
    is_partial = any(run.selection is not None for run in inquiry.runs.values())
    text = f"no {'related ' if is_partial else ''}test runs any changed line of {changed.name}"
    return finding("unexercised", changed.place, text, about=changed.short_name + _twin(changed))


def _twin(changed: ChangedFunction) -> str:
    """Return what tells a function from an earlier one of the same short name in its file, or nothing."""
    short_name = changed.short_name
    functions = changed.file.new_source.functions if changed.file.new_source else ()
    earlier = [other for other in functions if other.offset < changed.function.offset]
    twins = sum(other.name.rpartition(".")[2] == short_name for other in earlier)
    return f"\n{twins}" if twins else ""


def _limits(inquiry: Inquiry, left_out: list[ChangedFunction], crashed: _Sorted) -> list[Answer]:
    answers: list[Answer] = []
    for changed in left_out:
        assert changed.file.new_source
        language = changed.file.new_source.language
        known = [limit.sentence for limit in language.limits if limit.ability is Ability.CRASH]
        why = known[0] if known else "it cannot be made to crash"
        answers.append(BlindSpot("language", f"whether a test runs {changed.name}", why))
    if crashed.untried:
        names = ", ".join(changed.name for changed in crashed.untried[:5])
        answers.append(BlindSpot("run", count(len(crashed.untried), "changed function"), f"no time to try {names}"))
    unvouched = [changed for changed in crashed.unknown if changed.file.path not in inquiry.vouched]
    if unvouched:
        answers.append(CouldNotJudge(f"whether any test runs {unvouched[0].name} could not be tried"))
    return answers
