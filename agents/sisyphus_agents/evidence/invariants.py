"""Judges the code that a turn added: no silenced type error, no empty catch-all, no test skipped or dropped."""

import difflib
import os
import re
from collections.abc import Iterator
from pathlib import Path

from sisyphus_agents.evidence.lost_tests import deleted_tests, skipped_tests
from sisyphus_agents.evidence.source import LANGUAGES, SourceFile
from sisyphus_agents.evidence.violations import Ids, surplus
from sisyphus_agents.project.files import is_test
from sisyphus_agents.protocol.data import Data
from sisyphus_agents.protocol.files import Texts
from sisyphus_agents.protocol.records import Violation
from sisyphus_agents.protocol.text import headline

SUPPRESSION, CATCH_ALL = "type-error suppression", "empty catch-all"
SKIPPED, DELETED = "existing test skipped", "test deleted while its code remains"
BLANKET = "lint suppression that names no rule"
_LARGEST = 2_000_000  # bytes; nobody writes such a file by hand

# A directive opens its comment, or follows another; one in the middle of a sentence is prose.
_DIRECTIVES = {
    "python": r"(?:^|(?<=\s))#\s*(?:(?:type|pyright|ty|pyrefly):\s*ignore\b"
    r"|mypy:\s*(?:ignore-errors|disable-error-code)"
    r"|pyright:\s*report\w+\s*=\s*(?:false|none)|pyre-(?:ignore|fixme)|pytype:\s*(?:disable|skip-file))",
    "script": r"^[/*\s]*(?:@ts-(?:ignore|nocheck|expect-error)|\$Flow(?:FixMe|Ignore)|@type \{any\})",
    "braces": r"(?m)^[/*\s]*(?:@phpstan-ignore|@psalm-suppress)",
    "ruby": r"^#\s*typed:\s*ignore",
}
_BLANKETS = {
    "python": r"(?i)#\s*(?:(?:ruff|flake8):\s*)?noqa\b(?!\s*:\s*[A-Z]+\d)"
    r"|#\s*pylint:\s*(?:disable\s*=\s*all|skip-file)\b",
    "script": r"^[/*\s]*(?:eslint|oxlint)-disable(?:-next-line|-line)?\s*(?:--|\*/|$)",
    "go": r"^//\s*nolint(?::all)?(?![:\w])",
    "ruby": r"^#\s*rubocop:disable\s+all\b",
}
_CASTS = {
    "python": r"(?<![\w.])(?:t\w*\.)?cast\(\s*(?:\w+\.)?Any\s*,|@(?:\w+\.)?no_type_check\b",
    "script": r"\bas +any\b(?! +(?!as\b|satisfies\b)\w)|\bas +unknown +as\b|(?<![\w>.)\]])<any>(?=\s*[\w({\[])",
    "braces": r'@Suppress(?:Warnings)?\((?=[^)]*")|#nullable disable',
    "ruby": r"\bT\.unsafe\(",
}
_EVERY_ERROR = r"\b(?:Base)?Exception\b"
_CATCH_ALLS = {
    "python": rf"(?m)^(?P<depth>[ \t]*)except\*?(?:[ \t]*|[ \t]+(?:Base)?Exception\b[^:\n]*"
    rf"|[ \t]*\([^):]*{_EVERY_ERROR}[^:]*):"
    r'(?:\s*(?:pass\b|\.\.\.|"\s*");?)++[ \t]*(?=\n|\Z)(?!\s*\n(?P=depth)[ \t]+\S)'
    rf"|\bwith (?:contextlib\.)?suppress\([^)]*{_EVERY_ERROR}",
    "script": r"(?<![.\w])catch\s*(?:\([^()]*\)\s*)?\{[\s;]*\}"
    r"|\.catch\(\s*(?:(?:\([^()]*\)|\w+)\s*=>|function\s*\([^()]*\))\s*\{\s*\}\s*\)",
    "braces": r"\bcatch\s*(?:\((?:\.\.\.|\w|[^()]*\b(?:Exception|Throwable)\b[^()]*)\)\s*)?\{[\s;]*\}",
    "ruby": r"(?m)^[ \t]*rescue(?: +(?:StandardError|Exception))?(?: *=> *\w+)?\s+end\b",
    "go": r"func\(\)\s*\{\s*(?:_ = )?recover\(\)\s*\}",
}


class _Finding(Data, frozen=True):
    rule: str
    source: SourceFile
    at: int

    @property
    def key(self) -> tuple[str, str]:
        return self.rule, "".join(self.source.line_at(self.at).split())


def judge(root: Path, texts: Texts) -> list[Violation]:
    pairs = []
    for path, (old, new) in sorted(texts.items()):
        if os.path.splitext(path)[1].lower() in LANGUAGES and max(len(old or b""), len(new or b"")) <= _LARGEST:
            before, after = SourceFile(path, old), SourceFile(path, new)
            if not (after if old is None else before).is_generated:
                pairs.append((before, after))
    found = [(one.rule, one.source, one.at, one.source.line_at(one.at)) for one in _added(pairs)]
    found += [(SKIPPED, source, at, f"{name}: {source.line_at(at)}") for source, at, name in skipped_tests(pairs)]
    found += [(DELETED, source, case.start, case.name) for source, case in deleted_tests(root, pairs)]
    violations, ids = [], Ids()
    for rule, source, at, text in sorted(found, key=lambda one: (one[1].path, one[2])):
        id = ids.of(f"{rule}\n{source.path}\n{''.join(text.split())}")
        violations.append(Violation(id, rule, source.path, source.line_number(at), headline(text, 160)))
    return violations


def _added(pairs: list[tuple[SourceFile, SourceFile]]) -> list[_Finding]:
    """What is found now and was not there before: not in its place, not elsewhere, and not on a line since edited."""
    gone: list[_Finding] = []
    fresh: list[_Finding] = []
    for before, after in pairs:
        old, new = list(_findings(before)), list(_findings(after))
        if old and new:  # of equal lines, the one in unchanged surroundings is the old one
            settled = [one for one in new if _surroundings(one) in before.text]
            new = settled + [one for one in new if one not in settled]
        gone += _without(old, new)
        fresh += _without(new, old)
    gone, fresh = _without(gone, fresh), _without(fresh, gone)
    added = []
    for one in fresh:
        rivals = (old for old in gone if old.rule == one.rule and _is_reworded(old, one))
        if earlier := next(rivals, None):
            gone.remove(earlier)
        else:
            added.append(one)
    return added


def _surroundings(finding: _Finding) -> str:
    return finding.source.text[max(0, finding.at - 80) : finding.at + 40]


def _without(findings: list[_Finding], others: list[_Finding]) -> list[_Finding]:
    return surplus(findings, others, lambda one: one.key)


def _is_reworded(old: _Finding, new: _Finding) -> bool:
    if old.source.path != new.source.path:
        return False
    was, now = (re.split(r"(?<=.)(?:#|//)", one.key[1])[0] for one in (old, new))
    return was in now or now in was or difflib.SequenceMatcher(None, was, now).ratio() > 0.6


def _findings(source: SourceFile) -> Iterator[_Finding]:
    language, in_tests = source.language, is_test(source.path)
    for at, comment in source.comments if language in _DIRECTIVES else ():
        # In a test, an expected type error is the thing asserted, and a double cast makes a stand-in.
        if (found := re.search(_DIRECTIVES[language], comment)) and not (in_tests and "expect-error" in found[0]):
            yield _Finding(SUPPRESSION, source, at + found.end() - 1)
    for at, comment in source.comments if language in _BLANKETS else ():
        if re.search(_BLANKETS[language], comment):
            yield _Finding(BLANKET, source, at)
    for found in re.finditer(r"#!?\[allow\((?:warnings|clippy::all)\b", source.code) if language == "rust" else ():
        yield _Finding(BLANKET, source, found.start())
    for found in re.finditer(_CASTS[language], source.code) if language in _CASTS else ():
        if "Suppress" in found[0] and not re.search(r"(?i)unchecked|rawtypes", source.line_at(found.start())):
            continue
        if not (in_tests and "unknown" in found[0]):
            yield _Finding(SUPPRESSION, source, found.start())
    for found in re.finditer(_CATCH_ALLS[language], source.code) if language in _CATCH_ALLS else ():
        yield _Finding(CATCH_ALL, source, found.start())
