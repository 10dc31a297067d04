"""Is there a changed file that could not be read, or something that its language cannot tell?"""

import json
import re
import tomllib
from collections.abc import Callable
from pathlib import PurePosixPath

from sisyphus_agents import languages
from sisyphus_agents.languages import Ability, Obstacle
from sisyphus_agents.project.files import decoded
from sisyphus_agents.proof.changed_file import ChangedFile
from sisyphus_agents.proof.findings import Place, finding
from sisyphus_agents.proof.inquiry import Answer, CouldNotJudge, Inquiry
from sisyphus_agents.proof.project_text import OTHER_CODE
from sisyphus_agents.proof.roles import Role
from sisyphus_agents.protocol.proof import BlindSpot

_DATA_READERS: dict[str, Callable[[str], object]] = {".json": json.loads, ".toml": tomllib.loads}
# A macro that is defined, one that is called at the start of a line, or code in a string.
_GENERATES_CODE = re.compile(r"(?m)macro_rules!|^[ \t]*# *define +\w+\(|^([\w:]+!|[A-Z][A-Z_\d]+\()|(\b|_)eval\b")


async def analyse(inquiry: Inquiry) -> list[Answer]:
    answers: list[Answer] = []
    settled = inquiry.files_run | {found.path for found in inquiry.findings if found.kind == "unexercised"}
    for file in inquiry.change.having(Role.CODE, Role.DATA, Role.TEST):
        if file.new is None or not file.is_written_by_hand:
            continue
        if not _is_proved_on_a_page(inquiry, file):
            answers += _limits_of(file)
        # Grammars lag behind languages, so a file that a check has read is taken to be sound.
        is_in_doubt = file.role is not Role.TEST and file.path not in settled
        if is_in_doubt and (line := _new_syntax_error(file)):
            text = "this file does not parse, and no check reads it"
            answers.append(finding("unexercised", Place(file.path, line), text, about=""))
    return answers


def _is_proved_on_a_page(inquiry: Inquiry, file: ChangedFile) -> bool:
    """Say whether a file that has no grammar, such as a Vue component, was read in a change that a page proves."""
    if file.new_source or file.unreadable or file.path not in inquiry.files_run:
        return False
    return any(example.proves and example.procedure.page for example in inquiry.judged.examples)


def _limits_of(file: ChangedFile) -> list[Answer]:
    if file.unreadable and file.unreadable.obstacle is Obstacle.NO_GRAMMAR:
        return [CouldNotJudge(file.unreadable.sentence)]
    if file.unreadable:
        return [BlindSpot("language", file.path, f"it {file.unreadable.obstacle.value}")]
    what = "tests" if file.role is Role.TEST else "functions"
    if file.new_source is None:
        suffix = PurePosixPath(file.path).suffix
        why = f"their {what} cannot be read"
        return [BlindSpot("language", f"{suffix} files", why)] if OTHER_CODE.search(file.path) else []
    if file.role is Role.TEST or not _may_change_generated_functions(file):
        return []
    limits = [limit for limit in file.new_source.language.limits if limit.ability is Ability.FUNCTIONS]
    return [BlindSpot("language", f"generated functions in {file.path}", limit.sentence) for limit in limits]


def _may_change_generated_functions(file: ChangedFile) -> bool:
    """A grammar does not see a function that a macro or a string holds, so that shows as a change outside any."""
    is_outside_functions = file.script_lines or not (file.changes and file.changes.functions)
    return bool(file.changes_behaviour and is_outside_functions and _GENERATES_CODE.search(decoded(file.new)))


def _new_syntax_error(file: ChangedFile) -> int | None:
    if file.new_source:
        return languages.new_syntax_error(file.old_source, file.new_source)
    reader = _DATA_READERS.get(PurePosixPath(file.path).suffix)
    # Some files of that name allow comments, so only one that did parse is held to it.
    if reader and file.old and _parses(reader, file.old) and not _parses(reader, file.new):
        return file.place.line
    return None


def _parses(reader: Callable[[str], object], data: bytes | None) -> bool:
    try:
        reader(decoded(data))
    except (ValueError, RecursionError):
        return False
    return True
