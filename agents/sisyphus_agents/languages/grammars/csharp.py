"""C#, with xUnit, NUnit and MSTest."""

import re

from sisyphus_agents.languages.language import Definition, Directive, Edit, Language, contains, field_text, text_of
from sisyphus_agents.languages.model import Ability, Limit, Silenced

_QUERY = r"""
[(method_declaration name: (_) @name body: BODY?) (constructor_declaration name: (_) @name body: BODY?)
 (local_function_statement name: (_) @name body: BODY?) (accessor_declaration name: _ @name body: BODY)
 (operator_declaration operator: _ @name body: BODY) (conversion_operator_declaration type: (_) @name body: BODY)
 (property_declaration name: (_) @name value: (arrow_expression_clause (_) @body))
 (indexer_declaration "this" @name value: (arrow_expression_clause (_) @body))] @function
(field_declaration (variable_declaration
 (variable_declarator name: (_) @name (lambda_expression body: (_) @body) @function)))
(lambda_expression body: (_) @body) @function
(class_declaration name: (_) @name) @scope @group
[(struct_declaration name: (_) @name) (record_declaration name: (_) @name) (interface_declaration name: (_) @name)
 (property_declaration name: (_) @name accessors: (_))] @scope
(block) @block
[(field_declaration) (global_statement)] @statement
(if_statement consequence: (_) @statement)
(if_statement alternative: (_) @statement)
(for_statement body: (_) @statement)
(foreach_statement body: (_) @statement)
(switch_section (statement) @statement)
([(throw_statement) (throw_expression)] @idle (#match? @idle "^throw new (System\\.)?NotImplementedException"))
(comment) @comment
[(preproc_region) (preproc_endregion)] @inert
[(preproc_pragma) (preproc_nullable)] @directive @inert
((attribute_list) @directive @inert (#match? @inert "SuppressMessage"))
(string_literal) @string

((method_declaration (attribute_list (attribute name: (_) @_is)) name: (_) @name) @test
 (#match? @_is "(^|\\.)(\\w*Fact|\\w*Theory|Test|TestCase|TestCaseSource|(Data)?TestMethod)(Attribute)?$"))
((attribute) @skip (#match? @skip "(?s)^((Ignore|Explicit)\\b|(Fact|Theory)\\(.*\\bSkip *=)"))
((invocation_expression function: (_) @skip) (#match? @skip "^Assert\\.(Ignore|Inconclusive|Skip)$"))
((invocation_expression function: (_) @skip_if) (#match? @skip_if "^(Skip\\.If|Assume\\.|Assert\\.Skip\\w)"))
(if_statement) @conditional

((invocation_expression function: (_) @_call) @assertion (#match? @_call "^\\w*Assert\\.|\\.Should"))
((attribute name: (_) @_is) @row (#any-of? @_is "InlineData" "TestCase" "DataRow"))
((try_statement body: (_) @guarded (catch_clause) @_handler)
 (#match? @_handler "^catch\\s*(\\{|\\((System\\.)?Exception\\b)") (#not-match? @_handler "throw|Assert"))

((catch_clause body: (_) @body) @handler
 (#match? @handler "^catch\\s*(\\(\\s*(System\\.)?Exception\\b[^)]*\\)\\s*)?\\{"))
(empty_statement) @nothing
""".replace("BODY", "[(block) @body (arrow_expression_clause (_) @body)]")

# The compiler cannot tell that this is true, so it does not warn of unreachable code.
_ALWAYS = '"".Length == 0'


class CSharp(Language):
    name = "C#"
    grammar = "tree_sitter_c_sharp.language"
    query = _QUERY
    compiler_warns = True
    directives = (
        Directive(Silenced.TYPES, r"^#?\s*nullable\s+(?P<cut>disable)", "restore", covers_file_at_top=True),
        Directive(
            Silenced.LINT,
            r"^#?\s*pragma\s+warning\s+(?P<cut>disable)(?P<rule>[ \t]+\w[\w, ]*)?",
            "restore",
            covers_file_at_top=True,
        ),
        Directive(Silenced.LINT, r"(?s)^\[(?P<file>assembly:\s*)?[\w.]*SuppressMessage(?P<rule>.*)\]"),
        Directive(Silenced.LINT, r"^//\s*(?P<cut>ReSharper disable)(?: once)? (?:All\b|(?P<rule>\w+))"),
    )
    layout = Language.layout | {"#"}
    limits = (Limit(Ability.RETURN_NOTHING, "C#'s lambdas, constructors and methods with `out` cannot be emptied."),)

    def crash(self, function: Definition, marker: str) -> list[Edit]:
        throw = f'throw new global::System.Exception("{marker}")'
        if function.body.type == "block":
            return self.begin_with(function, f"if ({_ALWAYS}) {{ {throw}; }}")
        # A lambda may be an expression tree, in which nothing can be thrown.
        return [] if function.node.type == "lambda_expression" else _replace_body(function, throw)

    def return_nothing(self, function: Definition) -> list[Edit]:
        result = field_text(function.node, "returns") or field_text(function.node, "type")
        if function.node.type in ("lambda_expression", "constructor_declaration") or result.startswith("ref "):
            return []
        if re.search(r"\bout\s", field_text(function.node, "parameters")):
            return []
        is_void = _is_void(function, result)
        if function.body.type != "block":
            return _replace_body(function, "_ = 0" if is_void else "default!")
        statement = "return" if is_void else "return default!"
        if contains(function.body, {"yield_statement"}, outside={"local_function_statement"}):
            statement = "yield break"
        return self.begin_with(function, f"if ({_ALWAYS}) {{ {statement}; }}")


def _is_void(function: Definition, result: str) -> bool:
    if function.node.type == "accessor_declaration":
        return field_text(function.node, "name") != "get"
    is_async = any(child.type == "modifier" and text_of(child) == "async" for child in function.node.children)
    return result == "void" or (is_async and result.endswith("Task"))


def _replace_body(function: Definition, expression: str) -> list[Edit]:
    return [Edit(function.body.start_byte, function.body.end_byte, expression)]


LANGUAGE = CSharp()
