"""C++, with GoogleTest, Catch2 and doctest. Headers are read as C++, which can read nearly all of C's."""

import re

from sisyphus_agents.languages.grammars.c import SHARED_QUERY, C, heading_of
from sisyphus_agents.languages.language import Definition, Edit, field_text
from sisyphus_agents.languages.model import Ability, Limit

_QUERY = r"""
(function_definition declarator: (operator_cast) @name body: (_) @body) @function
(translation_unit (declaration (init_declarator declarator: (_) @name
 value: (lambda_expression body: (_) @body) @function)))
(lambda_expression body: (_) @body) @function
[(class_specifier name: (_) @name body: (_)) (struct_specifier name: (_) @name body: (_))
 (namespace_definition name: (_) @name)] @scope
(for_range_loop body: (_) @statement)
(field_initializer_list) @statement
[(class_specifier) (namespace_definition) (template_declaration) (using_declaration) (alias_declaration)] @idle

((function_definition declarator: (function_declarator declarator: (_) @_macro
  parameters: (parameter_list . (_) @suite . (_) @name .))) @test
 (#match? @_macro "^(TYPED_)?TEST(_[FP])?$"))
((function_definition declarator: (function_declarator parameters: (parameter_list (_) @skip)))
 (#match? @skip "^DISABLED_"))
(((expression_statement (call_expression function: (_) @_macro arguments: (argument_list . (string_literal) @name)))
  . (compound_statement) @test) (#match? @_macro "^(TEST_CASE|SCENARIO|TEMPLATE_TEST_CASE)$"))
(((expression_statement (call_expression function: (_) @_macro
 arguments: (argument_list . (_) . (string_literal) @name)))
  . (compound_statement) @test) (#match? @_macro "^TEST_CASE_(METHOD|FIXTURE)$"))
((_ (expression_statement) @decorator) @decorated (#match? @decorator "^((TEMPLATE_)?TEST_CASE\\w*|SCENARIO)\\s*\\("))
((argument_list (string_literal) @skip .) (#match? @skip "^\"(\\[[^\\]]*\\])*\\[(\\.|!hide)[^\\]]*\\]"))
((argument_list (string_literal) @xfail .) (#match? @xfail "\\[!(mayfail|shouldfail)\\]"))
(for_range_loop right: (initializer_list) @table)
((try_statement body: (_) @guarded (catch_clause) @_handler)
 (#match? @_handler "^catch\\s*\\(\\.\\.\\.\\)\\s*\\{\\s*\\}"))

((catch_clause parameters: (_) @_errors body: (_) @body) @handler (#match? @_errors "\\.\\.\\.|std::exception\\b"))
"""
_CATCH_HEADING = re.compile(
    rb"(?m)^([ \t]*(?:(?:TEMPLATE_)?TEST_CASE\w*|SCENARIO|SECTION|GIVEN|WHEN|THEN) ?"
    rb'\((?:"(?:\\.|[^"\\\n])*"|[^";{}]){0,500}\))\s(?=\s*\{)'
)
_CONTAINER = re.compile(r"(std::)?(w?string(_view)?|(vector|list|deque|optional|\w+_ptr|(unordered_)?(map|set))<.*)")


class Cpp(C):
    name = "C++"
    grammar = "tree_sitter_cpp.language"
    query = SHARED_QUERY + _QUERY
    limits = (
        *C.limits,
        Limit(Ability.CRASH, "A constexpr function cannot be made to crash."),
        Limit(Ability.RETURN_NOTHING, "A C++ function cannot be emptied if it returns a reference or a class."),
    )

    def prepare(self, data: bytes) -> bytes:
        """Catch2's headings are no C++ until they are expanded, but with a semicolon they read as calls."""
        return _CATCH_HEADING.sub(rb"\1;", super().prepare(data))

    def begin_with(self, function: Definition, statement: str) -> list[Edit]:
        if re.search(r"(?i)constexpr|consteval", heading_of(function)):
            return []
        return super().begin_with(function, statement)

    def zero_value(self, function: Definition) -> str | None:
        is_reference = field_text(function.node, "declarator").startswith("&")
        if is_reference or function.node.type == "lambda_expression":
            return None
        return super().zero_value(function)

    def empty_object(self, result: str) -> str | None:
        return "{}" if _CONTAINER.fullmatch(result) else None


LANGUAGE = Cpp()
