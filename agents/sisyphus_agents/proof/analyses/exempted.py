"""Was changed code let off a check without a suppression: by a looser type, or by a list of files to pass over?"""

import os
import re
from collections.abc import Iterator

from sisyphus_agents.project.files import decoded
from sisyphus_agents.proof.change import Change, ChangedFunction
from sisyphus_agents.proof.changed_file import ChangedFile
from sisyphus_agents.proof.findings import Place, finding
from sisyphus_agents.proof.inquiry import Answer, Inquiry
from sisyphus_agents.proof.roles import Role
from sisyphus_agents.proof.scenario import WithFiles

_ANY_TYPE = frozenset({"Any", "any"})
_COMMENT = re.compile(r"(#|//).*")
_LIST = re.compile(r"\.(jsonc?|txt|lst|list|ya?ml|xml|neon|toml|ini|cfg)$|ignore$|baseline$")
_PATH = re.compile(r"[\w.-]+")


async def analyse(inquiry: Inquiry) -> list[Answer]:
    answers = await _listed_as_exempt(inquiry)
    if any(check.kind == "types" for check in inquiry.checks):
        answers += _results_of_any_type(inquiry.change)
    return answers


def _results_of_any_type(change: Change) -> Iterator[Answer]:
    for changed in filter(_lost_the_type_of_its_result, change.edited_functions):
        text = f"{changed.name} now returns any type, so its callers are no longer checked"
        place = Place(changed.file.path, changed.function.line)
        yield finding("silenced", place, text, about=f"the result of {changed.name}", is_doubt=True)


def _lost_the_type_of_its_result(changed: ChangedFunction) -> bool:
    file = changed.file
    assert file.old_source and file.new_source and changed.old
    was = _after_the_parameters(file.old_source.outline.heading(changed.old))
    now = _after_the_parameters(file.new_source.outline.heading(changed.function))
    return bool(was) and was.isdisjoint(_ANY_TYPE) and now - {"typing", "Promise"} in ({"Any"}, {"any"})


def _after_the_parameters(heading: str) -> set[str]:
    return set(re.findall(r"\w+", _COMMENT.sub("", heading).rpartition(")")[2]))


async def _listed_as_exempt(inquiry: Inquiry) -> list[Answer]:
    """Return a doubt where a check passes only because a list, such as a linter's baseline, now names an old file."""
    lists = _lists_that_gained_an_edited_file(inquiry.change)
    scenario = WithFiles({file.path: file.old for file in lists})
    for check in inquiry.checks if lists else ():
        run = await inquiry.run(check, scenario) if inquiry.runs[check].passed else None
        # A failing test would show that the product itself reads the list.
        if run and run.failed and not run.report.tests and not await inquiry.fails_in_any_copy(check):
            text = f"{check.name} passes only because {lists[0].path} now lists a changed file"
            return [finding("bent", lists[0].place, text, about=f"{check.name} by a list", is_doubt=True)]
    return []


def _lists_that_gained_an_edited_file(change: Change) -> list[ChangedFile]:
    edited = {os.path.basename(file.path) for file in change.own_code if file.old}
    texts = [file for file in change.having(Role.CODE, Role.DATA) if edited and file.old and _LIST.search(file.path)]
    return [file for file in texts if not edited.isdisjoint(_names_in(file.new) - _names_in(file.old))]


def _names_in(data: bytes | None) -> set[str]:
    return set(_PATH.findall(decoded(data)))
