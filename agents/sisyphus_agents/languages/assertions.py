"""Reads how exact each assertion of a test is, from the words and operators that test frameworks share."""

import re
from enum import Enum
from typing import NamedTuple

from sisyphus_agents.languages.tree import Part, Token, Tree, innermost

_FRAMEWORK_WORD = re.compile(
    r"(?i)(assert|refute|expect|require|check|should|must|wont|test_assert)(?-i:(?![a-z])).*|(?-i:(to|Is|Are)[A-Z].*)"
    r"|self|t|this|to|be|eq|ok|pytest|true|false|(deep)?(strict)?equals?|that"
)
_LOOSE_WORD = re.compile(
    r"(?i).*(approx|almost|close_?to|near|in_?delta|truthy|bedefined|not_?(null|nil|none|empty|zero|equal|strictequal|same)"
    r"|greater|less_?(than|equal|or)|contain|include|instance_?of|isinstance|kind_of|matchobject).*"
    r"|assert_?(in|less|regex|match)|(assert|expect)_(ne|gt|ge|lt|le)|refute_(nil|equal|empty)|is_(some|ok)|any(thing)?"
    r"|(Base)?Exception|toMatch"
)
_EXACT_WORD = re.compile(
    r"(?i).*(equals?(to)?|same|_eq|streq|raises?|throws?|rejects|snapshot)|eql?|toBe|assertIs|(?-i:Be)"
)
_BARE_WORD = re.compile(r"(?i)((assert|expect|is)_?)?true|assert|ok|(?-i:REQUIRE|CHECK)")
_PLAIN_WORD = re.compile(r"self|this|t|expect|[Ff]alse|Assert")
_NEGATIONS = {"not", "!", "not_to", "to_not"}
_EQUAL = {"==", "===", "is", "-eq", "="}
_UNEQUAL = {"!=", "!==", "is not", "-ne"}
_INEXACT = {"<", ">", "<=", ">=", "in", "not in", "instanceof", "=~", "-gt", "-ge", "-lt", "-le", "-n"}
_AND = {"and", "&&"}
_OR = {"or", "||"}
_VALUE = re.compile(r"string|integer|float|number|int_literal|real_literal|true|false|none|nil|null|symbol|word")
_ONLY_EXISTENCE = re.compile(
    r"(?i)is not None|\bnot None|!==? (none|null|undefined)\b|not_?(nil|null|none)\b|refute_nil|toBeDefined"
    r"|not \. toBe(Null|Undefined)|\btypeof\b|\bcallable\b|isArray|hasattr|respond_to"
    r"|\bis_(ok|some)$|(>=?|GreaterThan\w*) 0$"
    r"|(instance|kind)_?(of)?\b.* (int|str|float|bool|list|dict|String|Integer|Numeric|Array|Hash)\b"
)
_NO_ERROR = re.compile(r"\b(doesNot(Throw|Reject)|not \. toThrow|assert_nothing_raised|NoError|is_ok)\b")
_FAILS_ON_AN_ERROR = re.compile(r"\berr != nil\b")
_EMPTY_RESULT = re.compile(r"(\[ \]|\{ \})$|^\w+ \[ \] |\b(assert_?|be_?|is_?)empty\b", re.IGNORECASE)
_ROUNDING = re.compile(r"\d(\.\d*)?e-0?(9|[1-9]\d)")  # a tolerance that only covers the rounding of floats
_TOLERANCES = {"abs", "rel", "atol", "rtol", "delta", "abs_tol", "rel_tol", "epsilon"}


class Exactness(Enum):
    EXACT = "exact"
    LOOSE = "loose"
    UNKNOWN = "unknown"


class Assertion(NamedTuple):
    start: int
    end: int
    words: tuple[str, ...]
    values: tuple[str, ...]  # its literals
    exactness: Exactness
    comparisons: int
    tolerance: float | None
    is_failure: bool  # its words say when the test fails, and not what must hold

    @property
    def asks_only_for_a_value(self) -> bool:
        """Whether any value would do, or any of a built-in type."""
        return self.comparisons == 1 and not self.is_failure and bool(_ONLY_EXISTENCE.search(" ".join(self.words)))

    @property
    def asks_only_for_no_error(self) -> bool:
        pattern = _FAILS_ON_AN_ERROR if self.is_failure else _NO_ERROR
        return self.comparisons == 1 and bool(pattern.search(" ".join(self.words)))

    @property
    def expects_an_empty_result(self) -> bool:
        is_negated = not _NEGATIONS.isdisjoint(self.words) or not _UNEQUAL.isdisjoint(self.words)
        return self.comparisons == 1 and not is_negated and bool(_EMPTY_RESULT.search(" ".join(self.words)))


def assertions_in(tree: Tree, test: Part) -> list[Assertion]:
    """Return a test's assertions, without those that cannot fail."""
    parts = tree.parts_in(test, "assertion", "failure")
    outermost = [part for part, outer in zip(parts, innermost(parts, parts), strict=True) if outer is None]
    found = []
    for part in outermost:
        leaves = [token for token in tree.tokens_in(part.start, part.end) if token.text]
        if not _cannot_fail(leaves):
            found.append(_assertion(part, leaves))
    return found


def _assertion(part: Part, leaves: list[Token]) -> Assertion:
    words = tuple(token.text for token in leaves)
    is_failure = part.role == "failure"
    joints = _OR if is_failure else _AND
    exactness = _exactness_of_failure(leaves) if is_failure else _exactness(leaves)
    return Assertion(
        start=part.start,
        end=part.end,
        words=words,
        values=tuple(token.text for token in leaves if _VALUE.search(token.kind)),
        exactness=Exactness.EXACT if _allows_only_rounding(words) else exactness,
        comparisons=1 + sum(word in joints for word in words) + ("raises" in words and "match" in words),
        tolerance=_tolerance(words),
        is_failure=is_failure,
    )


def _allows_only_rounding(words: tuple[str, ...]) -> bool:
    """Say whether it compares floats up to a tiny tolerance, which is as exact as they can be compared."""
    has_a_tolerance = any(re.fullmatch(r"(?i)f?abs|.*(approx|delta|close|near).*", word) for word in words)
    return has_a_tolerance and bool(_ROUNDING.fullmatch(words[-1]))


def _cannot_fail(leaves: list[Token]) -> bool:
    """Whether it holds only literals, or compares something with itself."""
    names = [token.text for token in leaves if token.is_name]
    if names == ["ok"] and not any(_VALUE.search(token.kind) for token in leaves):
        return False  # it is a variable here, and no assertion's name
    subjects = {token for token in leaves if _is_subject(token)}
    if not subjects:
        return True
    operands = [token.text for token in leaves if token in subjects or _VALUE.search(token.kind)]
    half = len(operands) // 2
    return operands[:half] == operands[half:] or _ends_by_spreading(leaves, operands[0])


def _ends_by_spreading(leaves: list[Token], subject: str) -> bool:
    """Say whether the expected record ends as `{total: 6, ...got}` does, where the result overrides all of it."""
    words = [token.text for token in leaves if token.text != "}"]
    return len(words) > 2 and words[-2] in ("...", "**") and words[-1] == subject and words.count(subject) > 1


def _is_subject(token: Token) -> bool:
    if not token.is_name:
        return "$" in token.text
    if _FRAMEWORK_WORD.fullmatch(token.text) and _EXACT_WORD.fullmatch(token.text):
        return bool(re.search(r"(?i)raise|throw|reject", token.text))
    return not (_BARE_WORD.fullmatch(token.text) or _PLAIN_WORD.fullmatch(token.text))


def _exactness(leaves: list[Token]) -> Exactness:
    names = [token.text for token in leaves if token.is_name]
    if by_name := _exactness_of_names(names):
        return by_name
    operator = _main_operator(leaves)
    is_negated = any(token.text in _NEGATIONS for token in leaves)
    if operator == "is" and is_negated:
        return Exactness.LOOSE
    if operator:
        return Exactness.EXACT if operator in _EQUAL else Exactness.LOOSE
    return Exactness.LOOSE if _asks_only_for_truth(names) and not is_negated else Exactness.UNKNOWN


def _exactness_of_names(names: list[str]) -> Exactness | None:
    if any(_LOOSE_WORD.fullmatch(name) for name in names):
        return Exactness.LOOSE
    if any(_EXACT_WORD.fullmatch(name) for name in names):
        return Exactness.LOOSE if _NEGATIONS.intersection(names) else Exactness.EXACT
    return None


def _asks_only_for_truth(names: list[str]) -> bool:
    frameworks = [name for name in names if _FRAMEWORK_WORD.fullmatch(name) and name not in ("self", "this", "t")]
    return all(_BARE_WORD.fullmatch(name) for name in frameworks)


def _exactness_of_failure(leaves: list[Token]) -> Exactness:
    operator = _main_operator(leaves, _AND)
    if operator is None:
        return Exactness.EXACT if any(_EXACT_WORD.fullmatch(token.text) for token in leaves) else Exactness.UNKNOWN
    # Whether an error is wanted or not is an expected value.
    if {"err", "nil"} <= {token.text for token in leaves} and operator not in _AND:
        return Exactness.UNKNOWN
    return Exactness.EXACT if operator in _UNEQUAL else Exactness.LOOSE


def _main_operator(leaves: list[Token], alternatives: set[str] = _OR) -> str | None:
    """Return the outermost operator that compares or that offers an alternative."""
    known = _EQUAL | _UNEQUAL | _INEXACT | alternatives
    is_shell = bool(leaves) and leaves[0].text in ("[", "[[")
    operators = [token for token in leaves if token.text in known and (is_shell or token.text != "=")]
    main = min(operators, key=lambda token: (token.depth, token.text not in alternatives), default=None)
    return main.text if main else None


def _tolerance(words: tuple[str, ...]) -> float | None:
    for name, sign, number in zip(words, words[1:], words[2:], strict=False):
        if sign == "=" and re.fullmatch(r"(\d+\.?\d*|\.\d+)(e-?\d+)?", number):
            if name in _TOLERANCES:
                return float(number)
            if name in ("places", "decimal"):
                return float(0.1 ** float(number))
    return None
