"""Finds new tests that prove nothing."""

import re
from collections.abc import Collection, Iterator

from sisyphus_agents.evidence.findings import finding
from sisyphus_agents.evidence.source import Case, SourceFile
from sisyphus_agents.evidence.subject import Subject
from sisyphus_agents.project.files import decoded
from sisyphus_agents.protocol.proof import Finding

_ASSERTS = re.compile(
    r"(?i)assert|expect|raise|throw|reject|should|must|verif|(?-i:[Cc]heck|[Mm]atch(?:es)?)(?!(?-i:[a-z]))|compare|snapshot|warns|fail|panic|unwrap"
    r"|benchmark|\?;|\brequire\.|\b[tb]\.(?!Log|Parallel|Helper)\w|\(t[,)]|\bdone\b|\w!\s*[({\[]"
)
_TRIVIAL = re.compile(
    r"(?im)\bassert(?:True|\.ok|!)?[ (]+(?:True|1)\)?;?\s*$"
    r"|expect\(true\)\.toBe\(true\)|\bexpect\((?:[^()]|\([^()]*\))*\);"
)


_ALWAYS_SKIPPED = re.compile(r"(?m)^\s*(?:(?:it|test)\.skip|xit)\(|@(?:pytest\.mark|unittest)\.skip\b")


def without_assertions(subject: Subject, fixed_titles: Collection[str]) -> Iterator[Finding]:
    words = {word for old, _ in subject.texts.values() for word in re.findall(r"\w+", decoded(old))}
    new_names = {one.name for functions in subject.functions.values() for one in functions} - words
    for source, case in subject.new_cases():
        line = source.line_number(case.start)
        if _ALWAYS_SKIPPED.search(source.code[case.start : case.end]):
            yield finding("hollow", source.path, line, f"the new {case.name} is always skipped", case.name)
        if _asserts(source, case):
            continue
        body = source.code[case.start : case.end]
        # A call that used to crash proves its fix by returning. One of a new function proves only that it exists.
        if case.name not in fixed_titles or new_names & set(re.findall(r"\w+", body)):
            yield finding(
                "hollow", source.path, source.line_number(case.start), f"{case.name} asserts nothing", case.name
            )


def emptied(subject: Subject) -> Iterator[Finding]:
    """Existing tests that have lost their last assertion."""
    for old, new in subject.sources.values():
        now = {case.name: case for case in new.tests}
        was = {case.name: case for case in old.tests}
        for name in (name for name in was.keys() & now.keys() if was[name].text != now[name].text):
            if re.search(r"(?i)assert|expect|raises", old.code[was[name].start : was[name].end]) and not _asserts(
                new, now[name]
            ):
                line = new.line_number(now[name].start)
                yield finding("hollow", new.path, line, f"{name} no longer asserts anything", name)


def _asserts(source: SourceFile, case: Case) -> bool:
    body = _TRIVIAL.sub("", source.code[case.start : case.end].replace(case.name, "", 1))
    return bool(_ASSERTS.search(body)) or _uses_helper(source, case, body)


def _uses_helper(source: SourceFile, case: Case, body: str) -> bool:
    """Which may do the asserting: a function of this file, a fixture, or something from other test code."""
    heading, _, rest = body.partition("\n")
    outside = source.code[: case.start] + source.code[case.end :]
    helpers = set(
        re.findall(r"\b(?:def|function|func|fn) (\w+)|\b(?:const|let) (\w+) = (?:async|function|\()", outside)
    )
    imports = re.findall(
        r"(?im)^.*\b(?:import|require)\b.*(?:(?<!py)(?<!unit)(?<!node:)(?<!vi)test|util|helper).*|^from \..*",
        source.text,
    )
    known = {*(name for pair in helpers for name in pair), *re.findall(r"\w+", " ".join([*imports, heading]))}
    if source.language != "python":  # its heading holds the body of a short test, and no fixtures
        known, rest = known - set(re.findall(r"\w+", heading)) | {name for pair in helpers for name in pair}, body
    return bool(known & set(re.findall(r"(\w+)(?:\.\w+)?\(", rest)) - {"it", "test"})
