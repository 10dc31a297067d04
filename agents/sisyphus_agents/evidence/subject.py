"""The change that is to be proved, split into code, tests and the settings of checks."""

import os
import re
from collections.abc import Iterator, Mapping
from functools import cached_property

from sisyphus_agents.checks.check_settings import defines_checks
from sisyphus_agents.checks.report import Selection
from sisyphus_agents.evidence import syntax
from sisyphus_agents.evidence.source import LANGUAGES, Case, SourceFile
from sisyphus_agents.evidence.violations import surplus
from sisyphus_agents.project.files import decoded, is_documentation, is_test
from sisyphus_agents.protocol.files import Texts

# The files in which another tree differs from the workspace; None for one that is not there.
Overlay = Mapping[str, bytes | None]
_MANIFEST = re.compile(r"(^|/)((GNUm|[Mm])akefile|package\.json|pyproject\.toml|Cargo\.toml|tsconfig\.json)$")
_PLACEHOLDER = re.compile(r"%[a-z#$]|\$\{[^}]*\}|\$[\w.]+")
_IMPORT = re.compile(
    r"""(?m)^(?:import \([^)]*\)|from \S+ import \([^)]*\)|import \{[^}]*\}.*|(?:import|from|use) .*|.*\brequire\(.*)"""
)


class Subject:
    def __init__(self, texts: Texts) -> None:
        self.texts = texts
        self._cases: dict[tuple[str, str], tuple[Case | None, Case | None]] = {}
        self.settings = {path: said for path, pair in texts.items() if (said := defines_checks(path, *pair))}
        self.tests = [path for path in texts if is_test(path) and path not in self.settings]
        self.code = [path for path in texts if not is_test(path) and path not in self.settings]
        self._mixed = {  # Rust files that hold tests: code and tests, before and after
            path: (syntax.split_rust(old or b""), syntax.split_rust(new or b""))
            for path in self.code
            for old, new in [texts[path]]
            if path.endswith(".rs") and re.search(rb"#\[(cfg\(.*test|(\w+::)?(rs)?test)", (old or b"") + (new or b""))
        }

    def tree(self, *, old_code: bool, old_tests: bool, only_settings: bool = False) -> Overlay:
        overlay: dict[str, bytes | None] = {}
        for path, (old, new) in self.texts.items():
            if path in self._mixed and old_code != old_tests and old and new:
                (code_was, tests_were), (code, tests) = self._mixed[path]
                if tests_were == tests or code_was.split() == code.split():
                    takes_old = old_code if tests_were == tests else old_tests and not only_settings
                    overlay |= {path: old} if takes_old else {}
                elif not only_settings:
                    overlay[path] = code_was + b"\n" + tests if old_code else code + b"\n" + tests_were
            elif path in self.settings:
                # Without a new manifest there would be no check to compare with.
                if old_tests and (old_code or old is not None or not _MANIFEST.search(path)):
                    overlay[path] = old
            elif old_tests and not only_settings if is_test(path) else old_code and not is_documentation(path):
                overlay[path] = old
        return overlay

    @cached_property
    def sources(self) -> dict[str, tuple[SourceFile, SourceFile]]:
        """The changed files that define tests, before and after."""
        paths = [path for path in (*self.tests, *self._mixed) if os.path.splitext(path)[1].lower() in LANGUAGES]
        pairs = {path: (SourceFile(path, self.texts[path][0]), SourceFile(path, self.texts[path][1])) for path in paths}
        return {path: pair for path, pair in pairs.items() if pair[0].tests or pair[1].tests}

    @cached_property
    def functions(self) -> dict[str, list[syntax.Function]]:
        """By file, the functions whose code changed."""
        paths = [path for path in self.code if all(syntax.can_parse(path, text) for text in self.texts[path])]
        parsed = {}
        for path in paths:
            old, new = (side[0] for side in self._mixed[path]) if path in self._mixed else self.texts[path]
            parsed[path] = syntax.parse(path, old), syntax.parse(path, new)
        for was, now in parsed.values():
            syntax.mark_changes(was, now)
        # One that was only moved or laid out anew is not changed, but a copy is.
        rows = sorted(
            ((path, one) for path, (_, now) in parsed.items() for one in now.functions),
            key=lambda row: bool(row[1].changed),
        )
        olds = [("", one) for was, _ in parsed.values() for one in was.functions]
        found: dict[str, list[syntax.Function]] = {path: [] for path in parsed}
        for path, function in surplus(rows, olds, lambda row: tuple(row[1].tokens)):
            found[path] += [function] if function.tokens else []
        for path, (was, now) in parsed.items():  # code that was only removed leaves no changed function behind
            if not found[path] and len(was.functions) > len(now.functions):
                found[path] = [syntax.Function("", 1)]
        return found

    @cached_property
    def changed_code(self) -> list[str]:
        """The files in which more than prose, comments, types or layout changed."""
        return [path for path in self.code if self.functions.get(path, True) and not is_documentation(path)]

    @property
    def lines(self) -> dict[str, list[int]]:
        """Those to watch: the changed ones, and the first of each changed function."""
        return {
            path: sorted({line for one in functions for line in (*one.changed, one.first if one.name else 0) if line})
            for path, functions in self.functions.items()
            if functions and self.texts[path][1] is not None
        }

    def new_cases(self) -> Iterator[tuple[SourceFile, Case]]:
        known = {case.name for old, _ in self.sources.values() for case in old.tests}
        for _, new in self.sources.values():
            yield from ((new, case) for case in new.tests if case.name not in known)

    def cases(self, file: str, title: str) -> tuple[Case | None, Case | None]:
        """A test before and after. It is followed into another changed file, and through a new name."""
        if (file, title) not in self._cases:
            own = [pair for path, pair in self.sources.items() if file in ("", path)]
            old, new = (_find([pair[side] for pair in own], title) for side in (0, 1))
            old = old or (new and _find([was for was, _ in self.sources.values()], title))
            new = new or (old and _find([now for _, now in self.sources.values()], title))
            if old and not new:
                new = next((case for _, case in self.new_cases() if self.shape(case) == self.shape(old)), None)
            self._cases[file, title] = old, new
        return self._cases[file, title]

    def is_rewritten(self, file: str, title: str) -> bool:
        """Whether a test is new, or changed in more than the names that the change renames."""
        new = self.cases(file, title)[1]
        return new is not None and self.shape(new) not in self._old_shapes

    def shape(self, case: Case) -> tuple[str, ...]:
        return tuple("_" if token in self._renamed else token for token in re.findall(r"\w+|[^\w\s,;'\"]", case.text))

    @cached_property
    def _old_shapes(self) -> set[tuple[str, ...]]:
        return {self.shape(case) for old, _ in self.sources.values() for case in old.tests}

    @cached_property
    def _renamed(self) -> set[str]:
        """The names that only the old code has, or only the new."""
        sides: tuple[set[str], set[str]] = set(), set()
        for path in self.changed_code:
            texts = [code for code, _ in self._mixed[path]] if path in self._mixed else self.texts[path]
            for words, text in zip(sides, texts, strict=True):
                words.update(re.findall(r"[^\W\d]\w*", f"{path} {decoded(text)}") if text else ())
        return sides[0] ^ sides[1]

    def touched_tests(self, *, as_they_were: bool) -> Selection | None:
        """The tests that may now behave otherwise, in their old or their new form. None for all."""
        support = [path for path in self.tests if path not in self.sources and not is_documentation(path)]
        if as_they_were:  # new data can only add tests
            support = [path for path in support if self.texts[path][0] is not None]
        is_program = [path for path in support if self.texts[path][0] is None and path.endswith("__init__.py")]
        if (self.settings and as_they_were) or set(support) - set(is_program):
            return None
        selection: dict[str, frozenset[str] | None] = {}
        for path, (old, new) in self.sources.items():
            own, other = (old, new) if as_they_were else (new, old)
            same = {(case.name, case.text.strip()) for case in other.tests}
            titles = frozenset(case.name for case in own.tests if (case.name, case.text.strip()) not in same)
            if own.tests and _surroundings_changed(old, new):
                selection[path] = frozenset(case.name for case in own.tests) if own.language == "go" else None
            elif titles:
                selection[path] = titles
        return selection


def _find(sources: list[SourceFile], title: str) -> Case | None:
    """By its title, or by the pattern from which a table makes its rows' titles."""
    cases = [case for source in sources for case in source.tests]
    patterns = ((case, ".*".join(map(re.escape, _PLACEHOLDER.split(case.name)))) for case in cases)
    exact = next((case for case in cases if case.name == title), None)
    return exact or next(
        (case for case, pattern in patterns if 0 < pattern.count(".*") < 5 and re.fullmatch(pattern, title[:200])), None
    )


def _surroundings_changed(old: SourceFile, new: SourceFile) -> bool:
    """Whether more changed around the tests than the import of further names. Of Rust, only the tests count."""

    def around(source: SourceFile) -> tuple[list[str], set[str]]:
        edges = [0, *(at for case in source.tests for at in (case.start, case.end)), len(source.text)]
        text = "".join(source.text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))
        return _IMPORT.sub("", text).split(), set(re.findall(r"\w+", " ".join(_IMPORT.findall(text))))

    if old.language == "rust" and not is_test(old.path):
        was, now = (syntax.split_rust(source.text.encode())[1] for source in (old, new))
        old, new = SourceFile(old.path, was), SourceFile(new.path, now)
    (was_around, were_imported), (now_around, imported) = around(old), around(new)
    shadows = (imported - were_imported) & set(re.findall(r"\w+", " ".join(case.text for case in old.tests)))
    swapped = were_imported - imported and imported - were_imported
    return was_around != now_around or bool(shadows or swapped)
