"""What reading a file gives. Lines count from 1, and a last line is part of its range."""

from enum import Enum

from msgspec import Struct


class Obstacle(Enum):
    """Why a file was not read. Each value ends a sentence that starts with the file's name."""

    NO_GRAMMAR = "was not read, because the grammar of its language is not installed"
    TOO_LARGE = "was not read, because it is larger than 2 MB"
    TOO_DEEP = "was not read, because it is nested more than 1,000 levels deep"
    NOT_TEXT = "was not read, because it is binary or is UTF-16 text"


class Unreadable(Struct, frozen=True):
    path: str
    obstacle: Obstacle

    @property
    def sentence(self) -> str:
        return f"{self.path} {self.obstacle.value}"


class Ability(Enum):
    """Something that a language's module may do only in part."""

    PARSE = "parse"  # with this limit, a syntax error may be the grammar's fault even in ordinary code
    FUNCTIONS = "functions"
    CRASH = "crash"
    RETURN_NOTHING = "return nothing"
    TESTS = "tests"


class Limit(Struct, frozen=True):
    """What a language cannot do, with a sentence for the verdict."""

    ability: Ability
    sentence: str


class Function(Struct, frozen=True):
    """A function, method or lambda. One with no name belongs to the function around it, if there is one."""

    name: str  # such as `Cart.total`; overloads share it
    first_line: int  # of its first decorator
    line: int
    last_line: int
    statement_lines: tuple[int, ...]  # where its own statements begin
    does_something: bool  # false for declarations, stubs and abstract methods
    is_test: bool  # it is, or stands in, a test module or what looks like a test, whatever the file is called
    fingerprint: str  # ignores its name, so it is the same after a move or a renaming
    marker: str  # what `crashing` makes it say; no marker is a part of another
    offset: int  # tells it from others on its line


class FunctionChange(Struct, frozen=True):
    function: Function  # as it is now
    old: Function | None  # None if it is new
    lines: tuple[int, ...]  # of new and changed statements; empty if some were only deleted, or its heading changed


class Changes(Struct, frozen=True):
    """How two versions differ, apart from comments, docstrings, annotations, layout, quotes and test modules."""

    functions: tuple[FunctionChange, ...]  # the new and the changed
    removed: tuple[Function, ...]
    outside_lines: tuple[int, ...]  # of new and changed statements outside any function
    changes_behaviour: bool
    changes_test_parts: bool  # its doctests or test modules differ


class TestState(Enum):
    __test__ = False

    RUNS = "runs"
    SOMETIMES_SKIPPED = "sometimes skipped"
    EXPECTED_TO_FAIL = "expected to fail"
    SKIPPED = "skipped"  # also by a mark on its group or its file, or by `only` on another test
    SHADOWED = "shadowed"  # a later definition has taken its name, or its class's


class Test(Struct, frozen=True):
    __test__ = False

    title: str  # the function's name, or the text of its title
    groups: tuple[str, ...]  # the classes, modules or `describe` blocks around it, outermost first
    first_line: int  # of its first decorator
    line: int
    last_line: int
    state: TestState
    state_line: int  # of the mark that gives it its state, or 0 if it runs
    fingerprint: str  # ignores its title, comments and layout
    names: frozenset[str]  # every identifier in it
    offset: int


class Weakening(Enum):
    """How a test checks less than it did. Each value ends a sentence that starts with the test's title."""

    FEWER_COMPARISONS = "makes fewer comparisons"
    WEAKER_COMPARISONS = "compares less exactly"
    FEWER_ROWS = "tries fewer cases"
    SWALLOWED = "no longer fails when an assertion does"
    MOCKED_SUBJECT = "replaces what it tested with a mock"


class Silenced(Enum):
    TYPES = "types"
    LINT = "lint"
    ASSUMPTION = "assumption"  # a cast to a named type, which may or may not hide an error


class Suppression(Struct, frozen=True):
    """A comment, attribute or cast that silences a type checker or a linter."""

    line: int
    silences: Silenced
    names_rule: bool
    covers_file: bool
    expects_error: bool  # it fails where there is no error, as `@ts-expect-error` does
    is_cast: bool
    text: str  # the suppression alone
    line_text: str  # its whole line, stripped
    start: int  # `without_suppressions` puts `replacement` in place of these bytes
    end: int
    replacement: str = ""


class SwallowedError(Struct, frozen=True):
    """A handler that catches every error and does nothing."""

    line: int
    line_text: str
    has_comment: bool


class Rewrite(Struct, frozen=True):
    data: bytes
    left_out: tuple[Function, ...]  # those that the language cannot rewrite, which are as they were
