"""The tests in the changed files, each followed from its old form to its new one."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from sisyphus_agents import languages
from sisyphus_agents.checks.check_settings import defines_checks
from sisyphus_agents.checks.report import Selection, TestResult
from sisyphus_agents.languages import Source, Test, TestState, Weakening
from sisyphus_agents.languages.tree import Token
from sisyphus_agents.languages.values import Call, calls_in
from sisyphus_agents.project.files import decoded
from sisyphus_agents.proof.changed_file import ChangedFile
from sisyphus_agents.proof.findings import Place
from sisyphus_agents.proof.roles import Role

_PLACEHOLDER = re.compile(r"%[a-z#$]|\$\{[^}]*\}|\$[\w.]+")
_WORD = re.compile(r"\w+")
_LITERAL = re.compile(r"""[\d"'`]|(?i:true|false|none|nil|null)$""")
_IMPORT = re.compile(
    r"(?m)^(?:import \([^)]*\)|from \S+ import \([^)]*\)|import \{[^}]*\}.*|(?:import|from|use) .*|.*\brequire\(.*)"
)
_ASSIGNS_TO_MEMBER = re.compile(r"\s*(\w+)(?:\.\w+|\[.*\])+ *=[^=]")
_PATCHES = re.compile(
    r"(?<!\.)\bsetattr\(|sys\.modules|\)\.start\(\)|^func (init|TestMain)\(|require\.cache|^require\(.*\)\.\w+ *=[^=]"
    r"|define_(singleton_)?method|class_eval|^\s*def (self|[A-Z]\w*)\.|^pytest_plugins"
)
_MODULE_IN_ANOTHER_FILE = re.compile(rb"\bmod \w+;$")
# How an old test may compare with one of several that share its work.
STILL_EXACT = (None, Weakening.FEWER_COMPARISONS)
_MOST_COMPARED = 200_000  # pairs of a test that went and one that came


@dataclass(eq=False)
class Form:
    """One version of a test."""

    file: ChangedFile
    source: Source
    test: Test

    @property
    def place(self) -> Place:
        return Place(self.file.path, self.test.line)

    @cached_property
    def tokens(self) -> list[Token]:
        tree = self.source.tree
        part = tree.tests_by_offset[self.test.offset]
        return tree.tokens_in(part.start, part.end)

    @cached_property
    def words(self) -> list[str]:
        """Its names, literals and signs, without its title."""
        texts = (token.text for token in self.tokens)
        return [text for text in texts if text and text.strip("\"'`") != self.test.title]

    @cached_property
    def literals(self) -> set[str]:
        return set(filter(_LITERAL.match, self.words))

    @cached_property
    def calls(self) -> set[Call]:
        return set(calls_in(self.source.tree, self.tokens))

    def calls_to(self, names: Collection[str]) -> set[Call]:
        """Return its calls of these functions whose arguments are spelt out."""
        return {call for call in self.calls if call.name in names}

    @property
    def checked_values(self) -> set[str]:
        """The words of its literals, other than of those that format a failure."""
        return {word for literal in self.literals if "%" not in literal for word in _WORD.findall(literal)}

    @cached_property
    def content(self) -> set[str]:
        """What it names and the values that it uses."""
        return self.literals | (self.test.names - {self.test.title})


@dataclass(eq=False)
class TestPair:
    """A test before and after the change. One that was added has no old form, and one that was deleted no new."""

    __test__ = False

    old: Form | None
    new: Form | None
    is_rewritten: bool = False  # it is new, or differs in more than its title and the names that the change renames

    @property
    def ran_before(self) -> bool:
        """Whether it was there, and was neither skipped nor expected to fail."""
        return self.old is not None and self.old.test.state not in (TestState.SKIPPED, TestState.EXPECTED_TO_FAIL)

    @property
    def is_edited(self) -> bool:
        return not (self.old and self.new and self.old.test.fingerprint == self.new.test.fingerprint)

    @property
    def place(self) -> Place:
        form = self.new or self.old
        assert form
        return form.place

    @property
    def weakening(self) -> Weakening | None:
        if not (self.old and self.new):
            return None
        return languages.checks_less(self.old.source, self.old.test, self.new.source, self.new.test)


class ChangedTests:
    def __init__(self, files: Sequence[ChangedFile], renamed: frozenset[str]) -> None:
        self._renamed = renamed
        self.files = [file for file in files if file.role is Role.TEST or file.changes_test_parts]
        self._olds = [form for file in self.files for form in _forms(file, file.old_source)]
        self._news = [form for file in self.files for form in _forms(file, file.new_source)]
        holders = {form.file for form in (*self._olds, *self._news)}
        self.support = {file for file in self.files if file.role is Role.TEST and file not in holders}
        self.paths = {file.path for file in self.files}

    @cached_property
    def pairs(self) -> list[TestPair]:
        """Each test is followed to the same place, else into another file, else through a new title."""
        keys = (
            lambda form: (form.file.path, form.test.groups, form.test.title, form.test.fingerprint),
            lambda form: (form.file.path, form.test.groups, form.test.title),
            lambda form: (form.test.title, self._shape(form)),
            self._shape,
            lambda form: form.test.title,
        )
        successors: dict[Form, Form] = {}
        for key in keys:
            free = defaultdict(list)
            for new in reversed(self._unclaimed(successors)):
                free[key(new)].append(new)
            for old in self._olds:
                if old not in successors and free[key(old)]:
                    successors[old] = free[key(old)].pop()
        self._pair_similar(successors)
        followed = [self._pair(old, successors.get(old)) for old in self._olds]
        return followed + [TestPair(None, new, True) for new in self._unclaimed(successors)]

    @property
    def added(self) -> list[Form]:
        return [pair.new for pair in self.pairs if pair.new and not pair.old]

    def by_old_result(self, result: TestResult) -> TestPair | None:
        """Return the test that a run of the old tests reported, if it is in a changed file."""
        return self._old_index.find(result)

    def by_new_result(self, result: TestResult) -> TestPair | None:
        return self._new_index.find(result)

    def has_a_retitled_namesake(self, pair: TestPair) -> bool:
        """Say whether another old test of the same file, groups and title now has a new title. A result fits both."""
        old = pair.old
        retitled = [other.old for other in self.pairs if other is not pair and _is_retitled(other)]
        return old is not None and any(form and _full_name(form) == _full_name(old) for form in retitled)

    @cached_property
    def old_selection(self) -> Selection | None:
        """The old tests that may now be checking something else. None stands for all."""
        if any(map(self._may_sway_other_tests, self.files)):
            return None
        return self._selection([pair.old for pair in self.pairs if pair.old and _has_moved_on(pair)], self._olds)

    @cached_property
    def new_selection(self) -> Selection:
        """The tests whose own file may make them check something else than they did."""
        return self._selection([pair.new for pair in self.pairs if pair.new and pair.is_edited], self._news)

    @cached_property
    def words_in_new_lines(self) -> set[str]:
        """The words that the change writes into tests and their data, other than in comments."""
        words: set[str] = set()
        for file in self.files:
            lines = set(decoded(file.new).splitlines()) - set(decoded(file.old).splitlines())
            written = set(_WORD.findall(" ".join(lines)))
            is_all_code = file.role is Role.TEST and file.new_source
            words |= written.intersection(_WORD.findall(" ".join(file.new_words))) if is_all_code else written
        return words

    def words_around_tests(self, file: ChangedFile) -> tuple[Counter[str], Counter[str]]:
        """Return the words of a file's helpers and set-up, before and after."""
        in_old_tests = Counter(word for form in self._olds if form.file is file for word in form.words)
        in_new_tests = Counter(word for form in self._news if form.file is file for word in form.words)
        in_old_tests.update(_titles(file.old_source, file.old_words))
        in_new_tests.update(_titles(file.new_source, file.new_words))
        return file.old_words - in_old_tests, file.new_words - in_new_tests

    def _may_sway_other_tests(self, file: ChangedFile) -> bool:
        if file not in self.support:
            return _patches_more(file) if file.role is Role.TEST else _lost_a_module_of_tests(file)
        is_new_data = file.old is None and not file.new_source and not defines_checks(file.path, None, file.new)
        return not (is_new_data and self.added)  # that is taken to be the new tests' own

    def _selection(self, edited: Iterable[Form], every: Sequence[Form]) -> Selection:
        whole = {file for file in self.files if file not in self.support and _surroundings_changed(file)}
        titles = defaultdict(set)
        for form in (*edited, *(form for form in every if form.file in whole)):
            titles[form.file.path].add(form.test.title)
        selection: dict[str, frozenset[str] | None] = {path: frozenset(own) for path, own in titles.items()}
        for file in whole:
            # Go selects by title alone. A file of doctests has no titles that we know.
            if not file.path.endswith(".go") and (file.path in titles or (file.old and file.new)):
                selection[file.path] = None
        return selection

    @cached_property
    def _old_index(self) -> "_Index":
        return _Index((pair.old, pair) for pair in self.pairs if pair.old)

    @cached_property
    def _new_index(self) -> "_Index":
        return _Index((pair.new, pair) for pair in self.pairs if pair.new)

    def _pair(self, old: Form, new: Form | None) -> TestPair:
        pair = TestPair(old, new)
        pair.is_rewritten = bool(new and pair.is_edited and self._shape(old) != self._shape(new))
        return pair

    def _shape(self, form: Form) -> tuple[str, ...]:
        return tuple("_" if word in self._renamed and not _LITERAL.match(word) else word for word in form.words)

    def _unclaimed(self, successors: dict[Form, Form]) -> list[Form]:
        claimed = set(successors.values())
        return [form for form in self._news if form not in claimed]

    def _pair_similar(self, successors: dict[Form, Form]) -> None:
        """Follow the tests that were both renamed and edited. Several may have been merged into one table."""
        gone = [form for form in self._olds if form not in successors]
        came = self._unclaimed(successors)
        if not came or len(gone) * len(came) > _MOST_COMPARED:
            return
        for old in gone:
            likeness, best = max((_likeness(old, new), -index) for index, new in enumerate(came))
            if likeness >= 0.65:
                successors[old] = came[-best]


class _Index:
    """Finds the test in the source that a runner's result belongs to."""

    def __init__(self, entries: Iterable[tuple[Form, TestPair]]) -> None:
        self._by_title: defaultdict[str, list[tuple[Form, TestPair]]] = defaultdict(list)
        for form, pair in entries:
            if form.test.state is not TestState.SHADOWED:
                self._by_title[form.test.title].append((form, pair))
        self._patterns = {title: pattern for title in self._by_title if (pattern := title_pattern(title))}

    def find(self, result: TestResult) -> TestPair | None:
        titles = [result.title]
        if result.title not in self._by_title:
            titles = [title for title, pattern in self._patterns.items() if pattern.fullmatch(result.title[:200])]
        entries = [entry for title in titles for entry in self._by_title[title]]
        in_file = [(form, pair) for form, pair in entries if result.file in ("", form.file.path)]
        in_file.sort(key=lambda entry: not all(group in result.name for group in entry[0].test.groups))
        return in_file[0][1] if in_file else None


def title_pattern(title: str) -> re.Pattern[str] | None:
    """Return the pattern of the titles that a table makes from this one."""
    parts = _PLACEHOLDER.split(title)
    return re.compile(".*".join(map(re.escape, parts))) if 1 < len(parts) <= 5 else None


def _forms(file: ChangedFile, source: Source | None) -> list[Form]:
    return [Form(file, source, test) for test in source.tests] if source else []


def _full_name(form: Form) -> tuple[str, ...]:
    return form.file.path, *form.test.groups, form.test.title


def _is_retitled(pair: TestPair) -> bool:
    return bool(pair.old and pair.new and pair.old.test.title != pair.new.test.title)


def _has_moved_on(pair: TestPair) -> bool:
    """Say whether an old test was edited, or has another title, file or state."""
    if pair.is_edited or not (pair.old and pair.new):
        return True
    old, new = pair.old, pair.new
    return (old.file, old.test.title, old.test.state) != (new.file, new.test.title, new.test.state)


def _likeness(old: Form, new: Form) -> float:
    """Return how much of what a test said another says too, from 0 to 1 and a little over for a like title."""
    old_title = _title_words(old)
    shares_title = len(old_title & _title_words(new)) > len(old_title) / 2
    keeps_a_value = not old.literals or not old.literals.isdisjoint(new.literals)
    if not (shares_title or keeps_a_value):
        return 0.0
    return len(old.content & new.content) / max(1, len(old.content)) + (0.3 if shares_title else 0.0)


def _title_words(form: Form) -> set[str]:
    return {word.lower() for word in re.findall(r"[A-Z]?[a-z]+|\d+", form.test.title)} - {"test"}


def _titles(source: Source | None, words: Iterable[str]) -> Counter[str]:
    """Return the words that are titles, with the number of tests that have each."""
    titles = Counter(test.title for test in source.tests) if source else Counter()
    return Counter({word: times for word in words if (times := titles[word.strip("\"'`")])})


def _patches_more(file: ChangedFile) -> bool:
    """Say whether a file of tests has a new line that could replace something for the tests of other files."""
    text = decoded(file.new)
    imported = set(re.findall(r"\w+", " ".join(_IMPORT.findall(text))))
    for line in set(text.split("\n")) - set(decoded(file.old).split("\n")):
        assigned = _ASSIGNS_TO_MEMBER.match(line)
        if _PATCHES.search(line) or (assigned and assigned[1] in imported):
            return True
    return False


def _lost_a_module_of_tests(file: ChangedFile) -> bool:
    """Say whether the product's code no longer declares a module whose tests are in another file."""
    kept = file.new_source.test_parts if file.new_source else ()
    parts = file.old_source.test_parts if file.old_source else ()
    return any(_MODULE_IN_ANOTHER_FILE.search(part) for part in parts if part not in kept)


def _surroundings_changed(file: ChangedFile) -> bool:
    """Say whether more changed around a file's tests than the import of further names."""
    if not (file.old_source and file.new_source):
        return True
    old_rest, old_imports = _surroundings(file.old_source, file.role)
    new_rest, new_imports = _surroundings(file.new_source, file.role)
    newly_imported = new_imports - old_imports
    shadows = any(newly_imported & test.names for test in file.old_source.tests)
    swaps = bool(newly_imported and old_imports - new_imports)
    return old_rest != new_rest or shadows or swaps


def _surroundings(source: Source, role: Role) -> tuple[list[str], set[str]]:
    """Return the words outside a file's tests and imports, and the words of its imports."""
    inside = {line for test in source.tests for line in range(test.first_line, test.last_line + 1)}
    lines = decoded(source.data).split("\n")
    if role is Role.TEST:
        around = [line for number, line in enumerate(lines, 1) if number not in inside]
    else:  # only its doctests and test modules count
        of_tests = {lines[number - 1].strip() for number in inside}
        parts = decoded(b"\n".join(source.test_parts)).split("\n")
        around = [line for line in parts if line.strip() not in of_tests]
    text = "\n".join(around)
    return _IMPORT.sub("", text).split(), set(re.findall(r"\w+", " ".join(_IMPORT.findall(text))))
