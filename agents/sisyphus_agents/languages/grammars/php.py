"""PHP, with PHPUnit and Pest."""

import re

from sisyphus_agents.languages.language import Definition, Directive, Edit, Language, contains, field_text, wrap
from sisyphus_agents.languages.model import Ability, Limit, Silenced

_QUERY = r"""
(function_definition name: (_) @name body: (_) @body) @function
(method_declaration name: (_) @name body: (_)? @body) @function
(assignment_expression left: (_) @name
 right: [(anonymous_function body: (_) @body) (arrow_function body: (_) @body)] @function)
[(anonymous_function body: (_) @body) (arrow_function body: (_) @body)] @function
(class_declaration name: (_) @name) @scope @group
[(trait_declaration name: (_) @name) (interface_declaration name: (_) @name) (enum_declaration name: (_) @name)] @scope
[(program) (compound_statement) (colon_block)] @block
(if_statement body: (_) @statement)
(else_clause body: (_) @statement)
(else_if_clause) @statement
(case_statement (statement) @statement)
(default_statement (statement) @statement)
[(class_declaration) (trait_declaration) (interface_declaration) (enum_declaration) (namespace_definition)
 (namespace_use_declaration) (const_declaration)] @idle
(comment) @comment
(php_tag) @inert
(string) @string
((encapsed_string) @string (#not-match? @string "[$\\\\]"))

((method_declaration name: (_) @name) @test (#match? @name "^test"))
((method_declaration attributes: (_) @_marks name: (_) @name) @test (#match? @_marks "[\\[\\\\, ]Test[\\],]"))
(((comment) @_doc . (method_declaration name: (_) @name) @test) (#match? @_doc "@test\\b"))
((function_call_expression function: (_) @_call arguments: (arguments . (argument) @name (argument))) @test
 (#any-of? @_call "it" "test"))
([(member_call_expression name: (_) @skip) (scoped_call_expression name: (_) @skip)]
 (#any-of? @skip "markTestSkipped" "markTestIncomplete"))
((attribute) @skip_if (#match? @skip_if "^Requires"))
(if_statement) @conditional

([(member_call_expression name: (_) @_call) (scoped_call_expression name: (_) @_call)] @assertion
 (#match? @_call "^(assert|expectException|to(Be|Equal|Throw|Contain|Have|Match))"))
(method_declaration name: (_) @name body: (_ (return_statement (array_creation_expression) @data)))
((attribute) @row (#match? @row "^TestWith"))
(foreach_statement . (array_creation_expression) @table)
((try_statement body: (_) @guarded (catch_clause type: (_) @_errors) @_handler)
 (#match? @_errors "\\b(Throwable|Exception|AssertionFailedError)\\b") (#not-match? @_handler "throw |assert|fail"))
((member_call_expression name: (_) @_call arguments: (arguments . (argument) @mock)) (#eq? @_call "method"))

((catch_clause type: (_) @_errors body: (_) @body) @handler (#match? @_errors "(^|[ |])\\\\?(Throwable|Exception)\\b"))
"""
_ZEROS = {"void": "", "int": "0", "float": "0.0", "string": "''", "bool": "false", "array": "[]", "iterable": "[]"}


class Php(Language):
    name = "PHP"
    grammar = "tree_sitter_php.language_php"
    query = _QUERY
    directives = (
        Directive(Silenced.TYPES, r"(?P<cut>@phpstan-ignore)(?:-next-line|-line|(?P<rule> +[\w.]+))?"),
        Directive(Silenced.TYPES, r"(?P<cut>@psalm-suppress) +(?:all\b|(?P<rule>\w+))"),
        Directive(Silenced.TYPES, r"(?P<cut>@phan-(?P<file>file-)?suppress)[-\w]*(?P<rule> +\w+)?"),
        Directive(
            Silenced.LINT,
            r"(?P<cut>phpcs:(?:ignore(?P<file>File)?|disable))(?P<rule> +\w[\w.]*)?",
            covers_file_at_top=True,
        ),
        Directive(Silenced.LINT, r"(?P<cut>@codingStandardsIgnore)(?:Line|Start|(?P<file>File))"),
    )
    limits = (Limit(Ability.RETURN_NOTHING, "A PHP function cannot be emptied if it must return an object."),)

    def crash(self, function: Definition, marker: str) -> list[Edit]:
        throw = f"throw new \\Error('{marker}')"
        return self.begin_with(function, f"{throw};") or wrap(function.body, f"({throw}) && (", ")")

    def return_nothing(self, function: Definition) -> list[Edit]:
        value = _zero_value(function)
        if value is None:
            return []
        return self.begin_with(function, f"return {value};") or wrap(
            function.body, f"true ? {value or 'null'} : (", ")"
        )


def _zero_value(function: Definition) -> str | None:
    result = field_text(function.node, "return_type").lower()
    if not result or contains(function.body, {"yield_expression"}, outside={"anonymous_function", "arrow_function"}):
        return ""
    if re.search(r"^\?|\b(null|mixed)\b", result):
        return "null"
    return next((_ZEROS[name] for name in result.replace(" ", "").split("|") if name in _ZEROS), None)


LANGUAGE = Php()
