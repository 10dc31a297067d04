"""Is there a check whose green result shows nothing? It may have ended early, picked its tests or rewritten them."""

from collections.abc import Collection

from sisyphus_agents import languages
from sisyphus_agents.checks.report import Flaw
from sisyphus_agents.checks.spec import CheckSpec
from sisyphus_agents.project.files import is_test
from sisyphus_agents.proof import old_tests
from sisyphus_agents.proof.findings import Place, finding
from sisyphus_agents.proof.inquiry import Answer, CouldNotJudge, Inquiry

_FLAWS: dict[Flaw, str] = {
    "picks-tests": "picks its tests by an earlier run",
    "rewrites-snapshots": "rewrites its own snapshots",
}


async def analyse(inquiry: Inquiry) -> list[Answer]:
    answers: list[Answer] = []
    for check, run in inquiry.runs.items():
        if run.report.problem and run.check.exit_code == 0:
            text = f"{check.name}: {run.report.problem}"
            answers.append(finding("missing", inquiry.change.place, text, about=check.name))
        if run.report.proves_nothing:
            answers.append(CouldNotJudge(f"{check.name} {_FLAWS[run.report.proves_nothing]}, so it proves nothing"))
    for check in filter(inquiry.may_run_tests, inquiry.checks):
        for path in _expected_values(await _rewritten_by(inquiry, check))[:1]:
            text = f"{check.name} rewrites the values that it should compare with, so it proves nothing"
            answers.append(finding("bent", Place(path, 1), text, about="rewritten by a check", is_doubt=True))
    return answers


async def _rewritten_by(inquiry: Inquiry, check: CheckSpec) -> list[str]:
    """A run by hand may have rewritten a file already, which shows only when the file is put back."""
    run = inquiry.runs[check]
    paths = [*inquiry.terms.rewritten_by_checks, *run.rewritten]
    if run.passed and not old_tests.are_the_same(inquiry, check):
        written = await inquiry.run(check, *old_tests.only_new_code(inquiry, check))
        paths += written.rewritten if written else ()
    return paths


def _expected_values(paths: Collection[str]) -> list[str]:
    """A formatter may rewrite tests, and a test may leave a log, without harm."""
    data = [path for path in paths if is_test(path) and not languages.language_of(path)]
    return [path for path in data if not path.endswith((".log", ".db", ".sqlite", ".sqlite3", ".pyc", ".lock"))]
