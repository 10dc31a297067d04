"""Java, with JUnit and TestNG."""

from sisyphus_agents.languages.language import Definition, Directive, Edit, Language, field_text
from sisyphus_agents.languages.model import Ability, Limit, Silenced

_QUERY = r"""
(method_declaration name: (_) @name body: (_)? @body) @function
(constructor_declaration name: (_) @name body: (_) @body) @function
(compact_constructor_declaration name: (_) @name body: (_) @body) @function
(field_declaration (variable_declarator name: (_) @name value: (lambda_expression body: (_) @body) @function))
(lambda_expression body: (_) @body) @function
(class_declaration name: (_) @name) @scope @group
[(interface_declaration name: (_) @name) (enum_declaration name: (_) @name) (record_declaration name: (_) @name)] @scope
[(block) (constructor_body)] @block
(field_declaration) @statement
(if_statement consequence: (_) @statement)
(if_statement alternative: (_) @statement)
(for_statement body: (_) @statement)
(enhanced_for_statement body: (_) @statement)
(while_statement body: (_) @statement)
(switch_block_statement_group (statement) @statement)
(switch_rule [(expression_statement) (throw_statement)] @statement)
((block . (throw_statement) @idle .) (#match? @idle "^throw new (UnsupportedOperation|AssertionError)"))
[(line_comment) (block_comment)] @comment
((annotation name: (_) @_is) @directive @inert (#match? @_is "Suppress(FB)?Warnings$"))
((marker_annotation name: (_) @_is) @inert (#eq? @_is "Override"))
(string_literal) @string

((method_declaration (modifiers [(marker_annotation name: (_) @_is) (annotation name: (_) @_is)]) name: (_) @name) @test
 (#match? @_is "(^|\\.)((Parameterized|Repeated)?Test|TestFactory|TestTemplate)$"))
((class_declaration superclass: (_) @_base body: (_ (method_declaration name: (_) @name) @test))
 (#match? @_base "TestCase$") (#match? @name "^test"))
([(marker_annotation) (annotation)] @skip
 (#match? @skip "^@([\\w.]+\\.)?((Disabled|Ignore)\\b|Test\\(.*enabled *= *false)"))
([(marker_annotation) (annotation)] @skip_if (#match? @skip_if "^@(Disabled|Enabled)[A-Z]"))
((method_invocation name: (_) @skip_if) (#match? @skip_if "^assum(e|ing)[A-Z]"))

((method_invocation) @assertion (#match? @assertion "^((Assert\\w*|Mockito)\\.)?(assert|verify|check[A-Z])"))
(assert_statement . (_) @assertion)
(element_value_array_initializer) @table
(method_declaration name: (_) @name body: (_ (return_statement (method_invocation arguments: (_) @data))))
(array_initializer) @table
((try_statement body: (_) @guarded (catch_clause) @_handler)
 (#match? @_handler "^catch[^{]*\\b(Throwable|Error|Assertion\\w*Error)\\b")
 (#not-match? @_handler "throw |assert|fail"))
((method_invocation name: (_) @_call arguments: (argument_list . (method_invocation name: (_) @mock)))
 (#eq? @_call "when"))

((catch_clause (catch_formal_parameter (catch_type) @_errors) body: (_) @body) @handler
 (#match? @_errors "\\b(Exception|Throwable)\\b"))
"""
_ZEROS = {"void": "", "boolean": "false"} | dict.fromkeys(
    ["byte", "short", "int", "long", "char", "float", "double"], "0"
)
_TYPE_WARNINGS = r'[^)]*"(?:unchecked|rawtypes)"'


class Java(Language):
    name = "Java"
    grammar = "tree_sitter_java.language"
    query = _QUERY
    compiler_warns = True
    directives = (
        Directive(Silenced.TYPES, rf"(?s)^@[\w.]*SuppressWarnings\((?={_TYPE_WARNINGS})(?P<rule>.*)"),
        Directive(
            Silenced.LINT,
            rf'(?s)^@[\w.]*Suppress(?:FB)?Warnings\((?!{_TYPE_WARNINGS})(?:.*"(?:all|PMD)".*|(?P<rule>.*))',
        ),
        Directive(Silenced.LINT, r"^[/*\s]*(?P<cut>NOPMD|NOSONAR|CHECKSTYLE[:.]OFF)(?P<rule>: *\w+)?"),
    )
    limits = (
        Limit(Ability.CRASH, "A Java lambda with no braces cannot be made to crash."),
        Limit(Ability.RETURN_NOTHING, "Java's constructors and lambdas cannot be emptied."),
    )
    openers = frozenset({"explicit_constructor_invocation"})
    # Java refuses unreachable code, but makes an exception for what follows an `if`.
    crash_statement = 'if (true) { throw new java.lang.Error("MARKER"); }'

    def return_nothing(self, function: Definition) -> list[Edit]:
        if function.node.type != "method_declaration":
            return []
        result = field_text(function.node, "type") + field_text(function.node, "dimensions")
        return self.begin_with(function, f"if (true) {{ return {_ZEROS.get(result, 'null')}; }}")


LANGUAGE = Java()
