"""Finds changed code that no test runs, and changed files that no check reads."""

import os
import re
from collections.abc import Awaitable, Callable, Collection, Iterator, Mapping

from sisyphus_agents.evidence.findings import finding
from sisyphus_agents.evidence.source import LANGUAGES, SourceFile
from sisyphus_agents.evidence.subject import Subject
from sisyphus_agents.project.files import decoded
from sisyphus_agents.protocol.proof import ChangedLines, Finding

GARBAGE = b")(\x00 This is not what the file should hold. ][\n"
_TRIED_ALONE = 4  # each costs a run of the checks
# Files that are about the project, and that no check of it is meant to read.
_AROUND = re.compile(
    r"(?i)(^|/)(\.[^/]+|docs?|documentation|examples?|samples?|demos?|bench(es|marks?)?|changelog\.d|newsfragments|licenses)/"
    r"|(^|/)(\.[^/]*|[^/]*[.-]lock(\.\w+)?|go\.(sum|mod)|noxfile\.py|manifest\.in|py\.typed"
    r"|pyproject\.toml|package\.json|cargo\.toml|composer\.json|gemfile|[^/]*\.gemspec|requirements[^/]*|mkdocs\.yml|citation\.cff|codecov\.ya?ml|codeowners"
    r"|(history|news|changes|release|security)(\.txt)?)$|^(setup|tasks)\.py$|\.(pyi|d\.[cm]?ts|flow|png|jpe?g|gif|svg|ico|pot?|mo|[1-8])$"
)

# Whether the checks, or only those that run tests, fail with these files made garbage. None where that is not known.
Notices = Callable[[list[str], bool], Awaitable[bool | None]]


def is_around(path: str) -> bool:
    return bool(_AROUND.search(path))


def in_question(subject: Subject, vouched: Collection[str]) -> list[str]:
    def is_generated(path: str) -> bool:
        return (
            any(path.lower().endswith(suffix) for suffix in LANGUAGES)
            and SourceFile(path, subject.texts[path][1]).is_generated
        )

    paths = [path for path in subject.changed_code if subject.texts[path][1] and not path.startswith("/")]
    return [path for path in paths if not (path in vouched or is_around(path) or is_generated(path))]


def coverage(subject: Subject, ran: Mapping[str, set[int]]) -> tuple[ChangedLines, ...]:
    rows = []
    for path in sorted(ran.keys() & subject.functions.keys()):
        if changed := {line for function in subject.functions[path] for line in function.changed}:
            hit = tuple(sorted(changed & ran[path]))
            rows.append(ChangedLines(path, len(hit), tuple(sorted(changed - ran[path])), hit))
    return tuple(rows)


def unrun_functions(subject: Subject, paths: Collection[str], ran: Mapping[str, set[int]]) -> Iterator[Finding]:
    for path in (path for path in paths if path in ran):
        for function in subject.functions.get(path, ()):
            if function.name and function.changed and not function.changed & ran[path]:
                text = f"no test runs any changed line of {function.name}"
                yield finding(
                    "unexercised", path, min(function.changed), text, function.name, goes_back=bool(ran[path])
                )


def uncalled_functions(subject: Subject, paths: Collection[str]) -> Iterator[Finding]:
    """Where there is no coverage, the text still shows a new `pub fn` that nothing names."""
    before, after = ("\n".join(decoded(pair[side]) for pair in subject.texts.values()) for side in (0, 1))
    for path in paths:
        for one in subject.functions.get(path, ()):
            is_public = b"pub" in one.tokens[:1]
            uses = (
                [len(re.findall(rf"\b{re.escape(one.name)}\b", text)) for text in (before, after)] if one.name else []
            )
            if one.changed and is_public and uses == [0, 1]:
                yield finding("unexercised", path, one.line, f"no test names the new {one.name}", one.name)


async def unread_files(
    paths: list[str], by_tests: bool, notices: Notices
) -> tuple[list[Finding], list[str], list[str]]:
    """The findings, the files that were tried only together with others, and those that could not be tried."""
    noticed = await notices(paths, by_tests) if paths else True
    unread, unknown = paths if noticed is False else [], []
    if noticed and len(paths) > 1:
        # One of each kind first, so that many files in one language do not hide a file in another.
        first_of_kind = {os.path.splitext(path)[1]: path for path in reversed(paths)}.values()
        ordered, alone = list(dict.fromkeys([*first_of_kind, *paths])), max(_TRIED_ALONE, len(first_of_kind))
        unread = [path for path in ordered[:alone] if await notices([path], by_tests) is False]
        unknown = ordered[alone:]
    text = f"no {'test' if by_tests else 'check'} would notice if this file were garbage"
    findings = [finding("unexercised", path, 0, text, "", goes_back=False) for path in unread]
    return findings, unknown, paths if noticed is None else []
