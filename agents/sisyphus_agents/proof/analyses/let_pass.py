"""Does the code now go on after an error that it used to report? Only text shows it, so it is a doubt."""

from collections.abc import Iterator

from sisyphus_agents.languages.errors import error_let_pass
from sisyphus_agents.languages.functions import Statement
from sisyphus_agents.languages.strength import asks_only_for_no_error
from sisyphus_agents.proof.changed_file import ChangedFile
from sisyphus_agents.proof.findings import Place, finding
from sisyphus_agents.proof.inquiry import Answer, Inquiry


async def analyse(inquiry: Inquiry) -> list[Answer]:
    tests = inquiry.change.tests
    edited = [pair.new for pair in tests.pairs if pair.new and pair.is_edited]
    ask_for_no_result = edited and all(asks_only_for_no_error(form.source, form.test) for form in edited)
    if tests.files and not ask_for_no_result:  # a test may say what is to happen in the error's place
        return []
    answers: list[Answer] = []
    for file in inquiry.change.own_code:
        for name, before, after in _edited_parts(file):
            if statement := error_let_pass(before, after):
                text = (
                    f"{name} now goes on after an error that it used to report, and no new test says with what result"
                )
                answers.append(finding("silenced", Place(file.path, statement.line), text, about=name, is_doubt=True))
    return answers


def _edited_parts(file: ChangedFile) -> Iterator[tuple[str, list[Statement], list[Statement]]]:
    """Yield the name and the old and new statements of each edited function, and of what stands outside them all."""
    if not (file.old_source and file.new_source and file.changes):
        return
    old = file.old_source.outline.statements
    new = file.new_source.outline.statements
    yield file.path, old[None], new[None]
    for change in file.changes.functions:
        if change.old:
            yield change.function.name, old[change.old.offset], new[change.function.offset]
