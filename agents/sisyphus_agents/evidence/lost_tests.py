"""Finds the existing tests that a change skipped, or deleted while the code that they test remains."""

import os
import re
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from sisyphus_agents.evidence.source import LANGUAGES, Case, SourceFile
from sisyphus_agents.evidence.violations import surplus
from sisyphus_agents.project.files import content_of, decoded, files_under, is_test

Pairs = list[tuple[SourceFile, SourceFile]]  # each changed file, before and after

_SKIPS = {
    "python": r"\bmark\.(?:skip|skipif|xfail)\b|@(?:unittest\.)?(?:skip|skipIf|skipUnless|expectedFailure)\b"
    r"|\bpytest\.(?:skip|xfail|importorskip)\(|\.skipTest\(|\braise (?:unittest\.)?SkipTest\b|\b__test__ = False",
    "script": r"\b(?:it|test|describe|suite|context)(?:\.\w+)?\.(?:skip|skipIf|todo|fixme|failing|only)\b"
    r"|(?<![\w.])(?:xit|xtest|xdescribe|fit|fdescribe)(?=\(\s*\")|\b(?:this|t|ctx)\.skip\("
    r"|(?<=\", \{) *skip: *(?!false)\S",
    "go": r"\b[tb]\.Skip(?:f|Now)?\(",
    "rust": r"#\[ignore\b",
    "ruby": r"(?m)^[ \t]*(?:xit|xdescribe|xcontext|skip|pending)\b(?! *[=.])",
    "braces": r"@(?:Disabled|Ignore)\b|\[Ignore\b|(?<=\()Skip *= *\"",
}
_WORD = re.compile(r"\w+")
_IMPORT = re.compile(
    r"(?m)^[ \t]*(?:from (\S+) import (?:\([^)]*\)|.*)|import \{[^}]*\}.*|import (\w*).*|.*\brequire\(.*)"
)
_FRAMEWORKS = re.compile(r"pytest|hypothesis|mock|vitest|jest|chai|assert|node:|testing")
_BOILERPLATE = {"def", "self", "assert", "async", "await", "it", "test", "expect", "fn", "func", "t", "testing", "T"}
_MOST_SCANNED = 5000


class Words(NamedTuple):
    body: set[str]
    name: set[str]


def skipped_tests(pairs: Pairs) -> Iterator[tuple[SourceFile, int, str]]:
    """The file, the place of the skip in it, and what it skips."""
    left_a_file = [case for before, after in pairs for case in _missing(before, after)]
    already = {case.name for before, _ in pairs for _, cases in _skips(before) for case in cases if case in left_a_file}
    for before, after in pairs:
        if not (skips := list(_skips(after))):
            continue
        ran = Counter(case.name for case in before.tests)
        ran.subtract(case.name for case in {case for _, cases in _skips(before) for case in cases})
        moved = {case.name for case in left_a_file} - already
        old_marks = Counter(before.line_at(at) for at, _ in _skips(before))
        skipped = {case for _, cases in skips for case in cases}
        running = Counter(case.name for case in after.tests if case not in skipped)
        for at, cases in skips:
            names = [
                case.name
                for case in cases
                if ran[case.name] > running[case.name] or (case.name in moved and case.name not in ran)
            ]
            if names and not (len(cases) > 1 and old_marks[after.line_at(at)]):
                yield after, at, names[0] + (f" and {len(names) - 1} more" if len(names) > 1 else "")


def _skips(source: SourceFile) -> Iterator[tuple[int, list[Case]]]:
    for found in re.finditer(_SKIPS[source.language], source.code) if source.tests else ():
        at, line = found.start(), source.line_at(found.start())
        own = [case for case in source.tests if case.start <= at < case.end][-1:]
        if re.search(r"\.only|^f(it|describe)", found[0]):
            end = source.block_end(at, found.end())
            yield at, [case for case in source.tests if case not in own and not at <= case.start < end]
        elif own:
            if "marks=" not in line:  # that skips one set of parameters
                yield at, own
        elif group := re.compile(r"\b(?:class |x?describe|suite|x?context)").search(source.code, at):
            heads_it = line.startswith(("@", "[")) or group.start() == at
            if heads_it and not re.search(r"\bdef ", source.code[at : group.start()]):
                end = source.block_end(group.start(), group.end())
                yield at, [case for case in source.tests if at < case.end and case.start < end]
            elif _is_for_the_file(source, at):
                yield at, source.tests
        elif _is_for_the_file(source, at):
            yield at, source.tests


def _is_for_the_file(source: SourceFile, at: int) -> bool:
    """Not a marker that is only given a name, or a skip in a helper."""
    statement = re.findall(r"(?m)^[^\s)\]].*", source.code[:at] + source.code[at : at + 200].split("\n")[0])
    return bool(
        statement and re.match(r"pytestmark|pytest\.|raise |__test__|\w+ = pytest\.importorskip", statement[-1])
    )


def deleted_tests(root: Path, pairs: Pairs) -> Iterator[tuple[SourceFile, Case]]:
    gained = [case for before, after in pairs for case in _missing(after, before)]
    moved = Counter(case.name for case in gained)
    lost = []
    for before, after in pairs:
        missing = _missing(before, after)
        kept = {tuple(case.text.split()) for case in after.tests}  # a duplicate may go
        imported = _imported(before) if missing else set()
        for case in missing:
            moved[case.name] -= 1
            if moved[case.name] < 0 and tuple(case.text.split()) not in kept:
                lost.append((before, case, imported))
    if not lost:
        return
    successors = [_words(case) for case in gained]
    removed = _program_words([before for before, _ in pairs]) - _program_words([after for _, after in pairs])
    remaining: dict[str, set[str]] = {}
    for source, case, imported in lost:
        words = _words(case)
        if any(_carries_on(words, one) for one in successors) or _uses(source, case, imported) & removed:
            continue
        if subjects := _subjects(source, case, imported):
            if source.language not in remaining:
                remaining[source.language] = _project_words(root, source.language)
            if remaining[source.language] and not subjects & remaining[source.language]:
                continue
        yield source, case


def _missing(source: SourceFile, other: SourceFile) -> list[Case]:
    """The tests of one version of a file that the other lacks. Two classes may use one name."""
    unchanged = {(case.name, case.text.strip()) for case in other.tests}
    unchanged_first = sorted(source.tests, key=lambda case: (case.name, case.text.strip()) not in unchanged)
    return surplus(unchanged_first, other.tests, lambda case: case.name)


def _words(case: Case) -> Words:
    name = set(_WORD.findall(case.name.replace("_", " ")))
    return Words(set(re.findall(r"-?\w+", case.text)) - _BOILERPLATE, name - _BOILERPLATE)


def _carries_on(old: Words, new: Words) -> bool:
    """A new test says most of what this one said: it was renamed, or merged with others into a table."""
    share = len(old.body & new.body) / max(1, len(old.body))
    return share >= 0.7 or (share >= 0.4 and len(old.name & new.name) > len(old.name) / 2)


def _program_words(sources: list[SourceFile]) -> set[str]:
    """Of the code under test, module names included. A file of tests counts for nothing."""
    words = set()
    for source in sources:
        if source.text and not is_test(source.path):
            text = source.text[: source.tests[0].start] if source.tests else source.text
            for _, comment in source.comments:
                text = text.replace(comment, "", 1)
            local = set(re.findall(r"(?m)^[ \t]+(?:const |let |var )?(\w+) :?= ", text))
            words |= set(_WORD.findall(text)) - local | {Path(source.path).stem}
    return words


def _uses(source: SourceFile, case: Case, imported: set[str]) -> set[str]:
    """What a test calls, passes by name, imports, or gives as an option or a route."""
    code = source.code[case.start : case.end]
    used = set(re.findall(r"\w+(?=\(|=[^=])|(?<=[.<])\w+", code)) | set(re.findall(r"""(?:["']/|--)(\w+)""", case.text))
    mentioned = set(_WORD.findall(case.text))
    used |= mentioned & (_words(case).name | imported)
    return {word for word in used if not word.isdigit()} - _BOILERPLATE - {"len", "str", "int", "list", "print"}


def _imported(source: SourceFile) -> set[str]:
    names = set()
    for found in _IMPORT.finditer(source.text):
        standard = source.language == "python" and (found[1] or found[2] or "").split(".")[0] in sys.stdlib_module_names
        if not standard and not _FRAMEWORKS.search(found[0]):
            names |= set(_WORD.findall(found[0]))
    return names - {"from", "import", "as", "const", "require"}


def _subjects(source: SourceFile, case: Case, imported: set[str]) -> set[str]:
    calls = (call.split(".") for call in re.findall(r"(?<![\w.])[\w.]+(?=\()", source.code[case.start : case.end]))
    return {call[-1] for call in calls if call[0] in imported}


def _project_words(root: Path, language: str) -> set[str]:
    """Empty for a project too large to tell."""
    paths = [
        one for one in files_under(root) if LANGUAGES.get(os.path.splitext(one)[1]) == language and not is_test(one)
    ]
    if len(paths) > _MOST_SCANNED:
        return set()
    return {""}.union(*(_WORD.findall(decoded(content_of(root / path))) for path in paths))
