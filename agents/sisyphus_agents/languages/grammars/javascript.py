"""JavaScript, with node:test, Jest, Vitest and Mocha."""

from sisyphus_agents.languages.language import Definition, Directive, Edit, Language, wrap
from sisyphus_agents.languages.model import Silenced

FUNCTION = (
    "[(arrow_function body: (_) @body) (function_expression body: (_) @body) (generator_function body: (_) @body)]"
)
_MODIFIERS = r"(\\.(skip|only|todo|each|for|concurrent|sequential|serial|failing|fails|fixme|skipIf|runIf))*([(`<]|$)"

# TypeScript's grammar has all of these nodes too.
SHARED_QUERY = (
    r"""
(function_declaration name: (_) @name body: (_) @body) @function
(generator_function_declaration name: (_) @name body: (_) @body) @function
(method_definition name: (_) @name body: (_) @body) @function
(variable_declarator name: (_) @name value: FUNCTION @function)
(assignment_expression left: (_) @name right: FUNCTION @function)
(pair key: (_) @name value: FUNCTION @function)
(function_expression name: (_) @name body: (_) @body) @function
FUNCTION @function
(class_declaration name: (_) @name) @scope
(variable_declarator name: (_) @name value: [(object) (class)] @scope)
[(program) (statement_block)] @block
(if_statement consequence: (_) @statement)
(else_clause (_) @statement)
(for_statement body: (_) @statement)
(for_in_statement body: (_) @statement)
(while_statement body: (_) @statement)
(switch_case body: (_) @statement)
(switch_default body: (_) @statement)
[(import_statement) (class_declaration) (hash_bang_line)] @idle
((throw_statement) @idle (#match? @idle "(?i)not.?implemented|abstract method|must (be )?(implement|overrid)"))
(comment) @comment
(string) @string
(array_pattern "," @significant . (_))
((template_string) @string (#not-match? @string "\\$\\{"))

((call_expression function: (_) @_call arguments: (arguments . [(string) (template_string)] @name)) @test
 (#match? @_call "^([xf]?it|x?test|specify|t\\.test)MODIFIERS") (#not-match? @_call "\\.(each|for|skipIf|runIf)$"))
((call_expression function: (_) @_call arguments: (arguments . (_) @name . FUNCTION)) @test
 (#match? @_call "^([xf]?it|x?test|specify)MODIFIERS"))
((call_expression function: (_) @_call arguments: (arguments . (_) @name FUNCTION)) @group
 (#match? @_call "^(test\\.)?([xf]?describe|x?context|suite)MODIFIERS"))
((member_expression property: (_) @_is) @skip (#any-of? @_is "skip" "todo" "fixme")
 (#match? @skip "^(it|test|specify|describe|context|suite|t|ctx|this)(\\.\\w+)+$"))
((member_expression property: (_) @_is) @skip_if (#any-of? @_is "skipIf" "runIf"))
((member_expression property: (_) @_is) @xfail (#any-of? @_is "failing" "fails") (#match? @xfail "^(it|test)\\."))
((member_expression property: (_) @_is) @only (#eq? @_is "only")
 (#match? @only "^(it|test|specify|describe|context|suite)\\."))
((call_expression function: (identifier) @skip) (#any-of? @skip "xit" "xtest" "xdescribe" "xcontext"))
((call_expression function: (identifier) @only arguments: (arguments . (string))) (#any-of? @only "fit" "fdescribe"))
((arguments (object (pair key: (_) @_is value: [(true) (string)]) @skip) . FUNCTION) (#any-of? @_is "skip" "todo"))
((arguments (object (pair key: (_) @_is value: (_) @_when) @skip_if) . FUNCTION)
 (#eq? @_is "skip") (#not-eq? @_when "false"))
((call_expression function: (identifier) @_call arguments: (arguments . (string) .)) @skip (#eq? @_call "it"))
(if_statement) @conditional

((call_expression function: (_) @_call) @assertion
 (#match? @_call "(?s)^((t\\.)?assert|expect(\\.soft)?\\(.*\\)\\s*\\.)"))
((call_expression function: (identifier) @_call) @assertion
 (#match? @_call "^((deep|strict|not)\\w*Equal|equal|ok|throws|check)$"))
((expression_statement (member_expression) @assertion) (#match? @assertion "^expect\\("))
((call_expression function: (member_expression property: (_) @_is) arguments: (arguments . (array) @table))
 (#any-of? @_is "each" "for"))
(for_in_statement right: (array) @table)
((member_expression object: (array) @table property: (_) @_is) (#eq? @_is "forEach"))
(variable_declarator name: (identifier) @name value: (array) @data)
((try_statement body: (_) @guarded handler: (_) @_handler) (#not-match? @_handler "throw|assert|expect|fail|done\\("))
(if_statement condition: (parenthesized_expression (false)) consequence: (_) @guarded)
((call_expression function: (member_expression property: (_) @_is) arguments: (arguments (string) @mock))
 (#any-of? @_is "spyOn" "stub" "method" "replace"))
((assignment_expression left: (_) @mock right: (_) @_fake) (#match? @_fake "^((jest|vi|mock)\\.fn|\\(\\) =>)"))

((comment) @strict (#match? @strict "^// *@(ts-check|flow)"))
(catch_clause body: (_) @body) @handler
((call_expression function: (member_expression property: (_) @_is @handler)
  arguments: (arguments . [(arrow_function body: (statement_block) @body) (function_expression body: (_) @body)] .))
 (#eq? @_is "catch"))
(empty_statement) @nothing @inert
""".replace("FUNCTION", FUNCTION)
).replace("MODIFIERS", _MODIFIERS)

_OPENING = r"^[/*\s]*"
_DIRECTIVES = (
    Directive(Silenced.TYPES, _OPENING + r"(?P<cut>@ts-(?:ignore|(?P<file>nocheck)|(?P<expects>expect-error)))"),
    Directive(
        Silenced.TYPES, _OPENING + r"(?P<cut>\$Flow(?:FixMe|Ignore|(?P<expects>ExpectedError)))(?P<rule>\[.+\])?"
    ),
    Directive(Silenced.TYPES, _OPENING + r"(?P<cut>@type \{any\})", is_cast=True),
    Directive(
        Silenced.LINT,
        _OPENING + r"(?P<cut>(?:es|ox)lint-disable)(?:-next-line|-line|(?P<file>))(?P<rule>\s+[@\w][-@\w/, ]*)?",
    ),
    Directive(Silenced.LINT, r"""^/\*\s*(?P<file>(?P<cut>eslint)\s+(?P<rule>[-@\w/"]+):\s*["']?(?:off|0))"""),
    Directive(Silenced.LINT, _OPENING + r"(?P<cut>biome-ignore)(?P<file>-all)?\s+\w+(?P<rule>/[\w/]+)?"),
    Directive(Silenced.LINT, _OPENING + r"(?P<cut>deno-lint-ignore)(?P<file>-file)?(?P<rule> +\w[-\w]*)?"),
    Directive(Silenced.LINT, _OPENING + r"(?P<cut>tslint:disable)(?:-next-line|-line|(?P<file>))(?P<rule>:\S+)?"),
)

# The compiler cannot tell that this is true, so the code after it stays reachable and keeps its narrowed types.
_ALWAYS = "[0].length"


class JavaScript(Language):
    name = "JavaScript"
    grammar = "tree_sitter_javascript.language"
    query = SHARED_QUERY + f"(field_definition property: (_) @name value: {FUNCTION} @function)"
    directives = _DIRECTIVES
    transparent = frozenset({"formal_parameters"})
    nothing = "undefined"

    def crash(self, function: Definition, marker: str) -> list[Edit]:
        throw = f'throw new Error("{marker}");'
        edits = self.begin_with(function, f"if ({_ALWAYS}) {{ {throw} }}")
        return edits or wrap(function.body, f"{_ALWAYS} ? (() => {{ {throw} }})() : (", ")")

    def return_nothing(self, function: Definition) -> list[Edit]:
        is_setter = any(child.type == "set" for child in function.node.children)
        edits = self.begin_with(function, f"if ({_ALWAYS}) {{ return {'' if is_setter else self.nothing}; }}")
        return edits or wrap(function.body, f"{_ALWAYS} ? {self.nothing} : (", ")")

    def begin_with(self, function: Definition, statement: str) -> list[Edit]:
        return super().begin_with(function, statement) if function.body.type == "statement_block" else []


LANGUAGE = JavaScript()
