"""Python, with pytest, unittest and doctests."""

import re
from collections import Counter
from collections.abc import Iterator

from tree_sitter import Node

from sisyphus_agents.languages.language import (
    Definition,
    Directive,
    Edit,
    Language,
    contains,
    field_text,
    text_of,
    wrap,
)
from sisyphus_agents.languages.model import Silenced

_QUERY = r"""
(function_definition name: (_) @name body: (_) @body) @function
(assignment left: (_) @name right: (lambda body: (_) @body) @function)
(lambda body: (_) @body) @function
(class_definition name: (_) @name) @scope
(decorated_definition (decorator) @decorator) @decorated
[(module) (block)] @block
(elif_clause) @statement
[(pass_statement) (global_statement) (nonlocal_statement) (function_definition) (class_definition)
 (import_statement) (import_from_statement) (future_import_statement) (decorated_definition)] @idle
((raise_statement) @idle (#match? @idle "^raise NotImplemented"))
(expression_statement (assignment !right)) @idle

[(comment) (line_continuation)] @comment
(expression_statement . [(string) (concatenated_string) (ellipsis)] .) @inert
(typed_parameter ":" @inert type: (_) @inert)
(typed_default_parameter ":" @inert type: (_) @inert)
(function_definition "->" @inert return_type: (_) @inert)
(assignment ":" @inert type: (_) @inert)
[(type_parameter) (type_alias_statement)] @inert
((if_statement condition: (_) @_if !alternative) @inert (#match? @_if "^(\\w+\\.)?TYPE_CHECKING$"))
((import_from_statement module_name: (_) @_from) @inert (#eq? @_from "typing"))
((future_import_statement) @inert (#match? @inert "import annotations$"))
((string) @string (#not-match? @string "^[rR]?[fFtT]"))
((string_start) @inert (#not-match? @inert "[rR]"))
(string_end) @inert
(subscript "," @significant)

((module (function_definition name: (_) @name) @test) (#match? @name "^test"))
((class_definition body: (block (function_definition name: (_) @name) @test)) (#match? @name "^test"))
((if_statement (block (function_definition name: (_) @name) @test)) (#match? @name "^test"))
((decorated_definition (function_definition name: (_) @name) @test) @_all
 (#match? @name "^test") (#not-match? @_all "(?m)^\\s*@[\\w.]*fixture\\b"))
(class_definition name: (_) @name) @group
((decorator) @skip (#match? @skip "^@(unittest\\.)?skip\\b"))
((decorator) @skip_if (#match? @skip_if "^@(unittest\\.)?skip(If|Unless)\\b"))
((decorator) @xfail (#match? @xfail "^@(unittest\\.)?expectedFailure\\b"))
((attribute attribute: (_) @_is) @skip (#eq? @_is "skip") (#match? @skip "^(pytest\\.mark|mark|pytest)\\.skip$"))
((attribute attribute: (_) @_is) @xfail (#eq? @_is "xfail"))
((attribute attribute: (_) @_is) @skip (#any-of? @_is "skipTest" "SkipTest"))
((attribute attribute: (_) @_is) @skip_if (#any-of? @_is "skipif" "importorskip"))
((raise_statement) @skip (#match? @skip "^raise SkipTest"))
((assignment left: (_) @_is right: (false)) @skip (#eq? @_is "__test__"))
((module [(expression_statement) (raise_statement) (if_statement) (try_statement)] @file_mark)
 (#match? @file_mark "^(pytestmark|pytest\\.|raise |__test__|\\w+ = pytest\\.importorskip|if |try:)"))
[(if_statement) (except_clause)] @conditional
((keyword_argument name: (_) @_is) @conditional (#eq? @_is "marks"))

(assert_statement . (_) @assertion)
((call function: [(identifier) @_call (attribute attribute: (_) @_call)]) @assertion
 (#match? @_call "^(_?assert|raises$|warns$|_?(check|verify)(_|$))"))
((decorator (call function: (_) @_call arguments: (argument_list [(list) (tuple)] @table)))
 (#match? @_call "(parametrize|expand)$"))
(assignment left: (identifier) @name right: [(list) (tuple) (dictionary)] @data)
(for_statement right: [(list) (tuple) (expression_list)] @table)
((try_statement body: (_) @guarded (except_clause) @_handler)
 (#match? @_handler "^except(\\s*:|[^:]*\\b(AssertionError|Exception|BaseException)\\b)")
 (#not-match? @_handler "\\b(raise|fail|assert)"))
((with_statement (with_clause) @_with body: (_) @guarded)
 (#match? @_with "(suppress|[rR]aises)\\([^)]*\\b(AssertionError|Exception|BaseException)\\b"))
((if_statement condition: (false) consequence: (_) @guarded))
((call function: (_) @_call arguments: (argument_list (string) @mock))
 (#match? @_call "(^|\\.)(patch|patch\\.object|setattr)$"))
((assignment left: (_) @mock right: (_) @_fake) (#match? @_fake "^(lambda\\b|[\\w.]*Mock\\()"))

[(typed_parameter) (typed_default_parameter)] @strict
(function_definition return_type: (_) @strict)
((identifier) @lax (#eq? @lax "Any"))
((comment) @strict (#match? @strict "^# *(pyright|mypy): *(strict|disallow)"))
((call function: (_) @_call) @directive (#match? @_call "^(t\\w*\\.)?cast$"))
((decorator) @directive (#match? @directive "no_type_check"))
((except_clause (block) @body) @handler
 (#match? @handler "^except\\*?(\\s*:|[^:]*[\\s(,](Base)?Exception\\b)"))
((with_item (call function: (_) @_call arguments: (_) @_errors)) @handler
 (#match? @_call "^(contextlib\\.)?suppress$") (#match? @_errors "[\\s(,](Base)?Exception\\b"))
(pass_statement) @nothing
"""

_DEDENTED_COMMENTS = re.compile(rb"(?m)^([ \t]+@.*\n\s*?)((?:^#.*\n)+)")

# A directive opens its comment, or follows another. One in the middle of a sentence is prose.
_OPENING = r"(?:^|(?<=\s))#\s*"
_TYPE = r"(?:[^,\[\]]|\[(?:[^\[\]]|\[[^\[\]]*\])*\])+"
_DIRECTIVES = (
    Directive(Silenced.TYPES, _OPENING + r"(?P<cut>type:\s*ignore)\b(?P<rule>\[[^\]]+\])?", covers_file_at_top=True),
    Directive(Silenced.TYPES, _OPENING + r"(?P<cut>(?:pyright|ty|pyrefly):\s*ignore)\b(?P<rule>\s*\[[^\]]+\])?"),
    Directive(Silenced.TYPES, _OPENING + r"(?P<cut>pyre-(?:ignore|fixme))(?P<file>-all-errors)?(?P<rule>\[\d+\])?"),
    Directive(Silenced.TYPES, _OPENING + r"(?P<cut>pytype:)\s*(?:(?P<rule>disable=\S+)|(?P<file>skip-file))"),
    Directive(
        Silenced.TYPES, _OPENING + r"(?P<file>(?P<cut>mypy:)\s*(?:ignore-errors|(?P<rule>disable-error-code.*)))"
    ),
    Directive(Silenced.TYPES, _OPENING + r"(?P<file>(?P<cut>pyright:)\s*(?P<rule>report\w+)\s*=\s*(?:false|none))"),
    Directive(Silenced.TYPES, r"^@(?:\w+\.)?no_type_check\b"),
    Directive(Silenced.TYPES, r"""^(?:\w+\.)?cast\(\s*["']?(?:\w+\.)?Any["']?\s*,""", "(", is_cast=True),
    Directive(
        Silenced.ASSUMPTION, rf"""^(?:\w+\.)?cast\((?!\s*["']?(?:\w+\.)?Any\b)(?P<rule>{_TYPE}),""", "(", is_cast=True
    ),
    Directive(
        Silenced.LINT,
        "(?i)" + _OPENING + r"(?P<cut>(?P<file>(?:ruff|flake8):\s*)?noqa)\b(?P<rule>\s*:\s*[A-Z]+\d[\w, ]*)?",
    ),
    Directive(
        Silenced.LINT,
        _OPENING + r"(?P<cut>pylint:)\s*(?:(?P<file>skip-file)|disable(?:-next)?\s*=\s*(?:all\b|(?P<rule>[\w, -]+)))",
        covers_file_at_top=True,
    ),
    Directive(Silenced.LINT, _OPENING + r"(?P<cut>nosec)\b(?P<rule>:?\s*B\d+)?"),
)


class Python(Language):
    name = "Python"
    grammar = "tree_sitter_python.language"
    query = _QUERY
    redefinable = frozenset({"function_definition", "class_definition"})
    directives = _DIRECTIVES
    transparent = frozenset({"decorated_definition", "typed_parameter", "typed_default_parameter", "default_parameter"})

    def prepare(self, data: bytes) -> bytes:
        """Blank out comments at the margin below an indented decorator, which the grammar takes for a block's end."""
        return _DEDENTED_COMMENTS.sub(lambda found: found[1] + re.sub(rb"[^\r\n]", b" ", found[2]), data)

    def crash(self, function: Definition, marker: str) -> list[Edit]:
        # `except Exception` and `pytest.raises(Exception)` do not catch this.
        error = f"BaseException('{marker}')"
        if function.node.type == "lambda":
            return wrap(function.body, f"(_ for _ in ()).throw({error}) and (", ")")
        return _replace_body(function, f"raise {error}")

    def return_nothing(self, function: Definition) -> list[Edit]:
        if function.node.type == "lambda":
            return wrap(function.body, "None and (", ")")
        return _replace_body(function, "return")

    def test_parts(self, root: Node) -> list[bytes]:
        if b">>>" not in (root.text or b""):
            return []
        docstrings = [_docstring(body) for _, body in _documentable(root)]
        return [example.encode(errors="surrogateescape") for node in docstrings for example in _examples(node)]

    def take_tests(self, code: Node, tests: Node) -> list[Edit]:
        wanted = {key: _docstring(body) for key, body in _documentable(tests)}
        edits = []
        for key, body in _documentable(code):
            own = _docstring(body)
            other = wanted.get(key)
            if _examples(own) == _examples(other):
                continue
            if own:
                edits.append(Edit(own.start_byte, own.end_byte, text_of(other) or '""'))
            elif statements := _statements(body):
                first = statements[0]
                edits.append(Edit(first.start_byte, first.start_byte, text_of(other) + _separator(body, first)))
        return edits


def _replace_body(function: Definition, statement: str) -> list[Edit]:
    """Replace all but the docstring, since nothing can stand before a compound statement on its line."""
    statements = _statements(function.body)[1 if _docstring(function.body) else 0 :]
    if not statements:
        return []
    if contains(function.body, {"yield"}, outside={"function_definition", "lambda"}):
        statement += "; yield"
    return [Edit(statements[0].start_byte, statements[-1].end_byte, statement)]


def _statements(body: Node) -> list[Node]:
    return [child for child in body.named_children if child.type != "comment"]


def _docstring(body: Node) -> Node | None:
    for first in _statements(body)[:1]:
        if first.type == "expression_statement" and first.children[0].type == "string":
            return first
    return None


def _examples(docstring: Node | None) -> list[str]:
    """Return each run of lines from a prompt to a blank line, without the margins."""
    text = text_of(docstring).rstrip("\"'")
    return [" ".join(example.split()) for example in re.findall(r">>>.*(?:\n[ \t]*\S.*)*", text)]


def _documentable(root: Node) -> Iterator[tuple[tuple[str, int], Node]]:
    """Yield the bodies of the module and of its classes and functions, each with a key that other versions share."""
    seen: Counter[str] = Counter()
    yield ("", 0), root
    todo = [("", root)]
    while todo:
        name, node = todo.pop()
        if node.type in ("function_definition", "class_definition") and (body := node.child_by_field_name("body")):
            name = f"{name}.{field_text(node, 'name')}"
            seen[name] += 1
            yield (name, seen[name]), body
        if node.type not in ("function_definition", "expression_statement"):
            todo += [(name, child) for child in reversed(node.named_children)]


def _separator(body: Node, first: Node) -> str:
    """Return what goes between a new docstring and the statement that was first."""
    if body.parent is None:
        return "\n"
    before = (body.parent.text or b"")[: first.start_byte - body.parent.start_byte]
    margin = before.rpartition(b"\n")[2].decode(errors="replace")
    return "; " if margin.strip() else f"\n{margin}"


LANGUAGE = Python()
