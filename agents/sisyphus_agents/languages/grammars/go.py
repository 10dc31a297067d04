"""Go, with its own testing package and testify."""

from sisyphus_agents.languages.language import Definition, Directive, Edit, Language, wrap
from sisyphus_agents.languages.model import Silenced

_QUERY = r"""
(function_declaration name: (_) @name body: (_)? @body) @function
(method_declaration receiver: (parameter_list (parameter_declaration type: (_) @receiver))
 name: (_) @name body: (_)? @body) @function
(source_file (var_declaration
 (var_spec name: (_) @name value: (expression_list . (func_literal body: (_) @body) @function .))))
(func_literal body: (_) @body) @function
[(source_file) (block) (statement_list)] @block
(if_statement alternative: (_) @statement)
[(package_clause) (import_declaration) (type_declaration) (const_declaration) (comment)] @idle
((comment) @comment (#not-match? @comment "^//go:(build|embed|linkname)"))
((function_declaration name: (_) @_name body: (block [(comment) @significant (statement_list (comment) @significant)]))
 (#match? @_name "^Example"))
(interpreted_string_literal) @string

((function_declaration name: (_) @name) @test
 (#match? @name "^(Test|Fuzz|Example)($|[^a-z])") (#not-eq? @name "TestMain"))
((method_declaration name: (_) @name parameters: (_) @_none !result) @test
 (#match? @name "^Test[^a-z]") (#eq? @_none "()"))
((call_expression function: (_) @_call) @skip (#match? @_call "^(t|tb|b|f|\\w+\\.T\\(\\))\\.Skip(f|Now)?$"))
((comment) @skip @file_mark (#match? @skip "^//go:build ignore"))
((comment) @skip_if @file_mark (#match? @skip_if "^//go:build "))
[(if_statement) (expression_case) (func_literal)] @conditional

((if_statement condition: (_) @failure consequence: (_) @_then)
 (#match? @_then "^\\{\\s*(t|tb|b)\\.(Error|Fatal|Fail)"))
((call_expression function: (_) @_call) @assertion (#match? @_call "^(assert|require)\\w*(\\.\\w+)?$"))
((composite_literal type: [(slice_type) (map_type)] @_type body: (_) @table) (#match? @_type "struct\\s*\\{|[cC]ase"))
(var_spec name: (_) @name value: (expression_list (composite_literal body: (_) @data)))
((call_expression function: (identifier) arguments: (argument_list . (_) @_first)) @assertion (#eq? @_first "t")
 (#match? @assertion "^(check|verify|expect|test)"))
(range_clause right: (composite_literal body: (_) @table))
(if_statement condition: (false) consequence: (_) @guarded)
(assignment_statement left: (_) @mock right: (expression_list (func_literal)))

((defer_statement (call_expression function: (func_literal body: (_) @_body))) @handler
 (#match? @_body "^\\{\\s*((_ = )?recover\\(\\)|if [^{]*recover\\(\\)[^{]*\\{\\s*\\})\\s*\\}$"))
"""


class Go(Language):
    name = "Go"
    grammar = "tree_sitter_go.language"
    query = _QUERY
    directives = (
        Directive(
            Silenced.LINT, r"(?:^|\s)//\s*(?P<cut>nolint)\b(?::all\b|(?P<rule>:[\w,]+))?", covers_file_at_top=True
        ),
        Directive(Silenced.LINT, r"^//\s*(?P<cut>lint:)(?P<file>file-)?ignore (?P<rule>\S+)"),
        Directive(Silenced.LINT, r"(?P<cut>#nosec)\b(?P<rule> G\d+)?"),
    )
    layout = Language.layout | {"\n"}
    # Behind an `if`, it leaves no code that `go vet` calls unreachable.
    crash_statement = 'if true { panic("MARKER") };'

    def return_nothing(self, function: Definition) -> list[Edit]:
        return _name_results(function) + self.begin_with(function, "if true { return };")


def _name_results(function: Definition) -> list[Edit]:
    """Call each unnamed result `_`, so that a bare `return` gives their zero values."""
    result = function.node.child_by_field_name("result")
    if result is None:
        return []
    if result.type != "parameter_list":
        return wrap(result, "(_ ", ")")
    declarations = [child for child in result.named_children if child.type == "parameter_declaration"]
    unnamed = [child for child in declarations if not child.child_by_field_name("name")]
    return [Edit(child.start_byte, child.start_byte, "_ ") for child in unnamed]


LANGUAGE = Go()
