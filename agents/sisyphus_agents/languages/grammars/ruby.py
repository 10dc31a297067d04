"""Ruby, with Minitest, test-unit and RSpec."""

from sisyphus_agents.languages.language import Definition, Directive, Edit, Language, wrap
from sisyphus_agents.languages.model import Ability, Limit, Silenced

_QUERY = r"""
(method name: (_) @name body: (_)? @body) @function
(singleton_method name: (_) @name body: (_)? @body) @function
(assignment left: (_) @name right: (lambda body: (_ body: (_) @body)) @function)
((assignment left: (_) @name right: (call method: (_) @_call block: (_ body: (_) @body) @function))
 (#any-of? @_call "lambda" "proc"))
(lambda body: (_ body: (_) @body)) @function
(call block: (_ body: (_) @body) @function)
(class name: (_) @name) @scope @group
(module name: (_) @name) @scope
[(program) (body_statement) (block_body) (then) (else) (do) (ensure)] @block
(begin (_) @statement)
(elsif) @statement
[(class) (module) (heredoc_body) (rescue) (comment)] @idle
((call method: (_) @_call) @idle (#eq? @_call "raise") (#match? @idle "^raise[ (]NotImplementedError"))
((comment) @comment (#not-match? @comment "^# *frozen_string_literal:"))
((string) @string (#not-match? @string "\\\\|#[{@$]"))
((call method: (_) @_call !receiver !arguments block: (_)) @inert (#eq? @_call "sig"))

((method name: (_) @name) @test (#match? @name "^test_"))
((call !receiver method: (_) @_call arguments: (argument_list . [(string) (simple_symbol)] @name)) @test
 (#match? @_call "^([xf]?(it|specify|example|scenario)|test|should)$"))
((call !receiver method: (_) @_call !arguments block: (_) @name) @test (#match? @_call "^[xf]?(it|specify)$"))
((call method: (_) @_call arguments: (argument_list . (_) @name) block: (_)) @group
 (#match? @_call "^([xf]?(describe|context|feature)|sub_test_case)$"))
((call !receiver method: (_) @skip) (#match? @skip "^(x(it|specify|example|scenario|describe|context)|skip|omit)$"))
((call !receiver method: (_) @skip !block) (#eq? @skip "it"))
((call !receiver method: (_) @skip_if) (#any-of? @skip_if "omit_if" "omit_unless"))
((call !receiver method: (_) @xfail) (#any-of? @xfail "pending" "pend"))
((call !receiver method: (_) @only block: (_)) (#any-of? @only "fit" "fdescribe" "fcontext"))
([(body_statement (identifier) @skip) (block_body (identifier) @skip)] (#any-of? @skip "skip" "omit"))
((body_statement (identifier) @xfail) (#any-of? @xfail "pending" "pend"))
([(if_modifier body: (identifier) @skip_if) (unless_modifier body: (identifier) @skip_if) (then (identifier) @skip_if)]
 (#any-of? @skip_if "skip" "omit"))
((call method: (_) @_call arguments: (argument_list [(pair) (simple_symbol)] @skip) block: (_))
 (#any-of? @_call "it" "describe" "context") (#match? @skip "^(:skip$|skip: *(?!false))"))
[(if) (unless) (if_modifier) (unless_modifier) (rescue)] @conditional

((call method: (_) @_call) @assertion (#match? @_call "^(assert|refute|must_|wont_|(to|not_to|to_not|should)$)"))
(assignment left: (_) @name right: [(array) (hash)] @data)
((call receiver: [(array) (hash)] @table method: (_) @_call) (#match? @_call "^each"))
((_ (rescue) @_handler) @guarded (#match? @_handler "^rescue .*(Exception|Assertion|ExpectationNotMet)")
 (#not-match? @_handler "raise|assert|flunk|expect"))
((call method: (_) @_call arguments: (argument_list . (simple_symbol) @mock))
 (#any-of? @_call "stub" "stubs" "receive"))

((call receiver: (constant) method: (_) @_call) @directive (#eq? @_call "unsafe"))
((rescue !exceptions body: (_)? @body) @handler)
((rescue exceptions: (_) @_errors body: (_)? @body) @handler
 (#match? @_errors "(^|[ ,])(::)?(StandardError|Exception)\\b"))
(rescue_modifier handler: (nil)) @handler
(nil) @nothing
"""


class Ruby(Language):
    name = "Ruby"
    grammar = "tree_sitter_ruby.language"
    query = _QUERY
    redefinable = frozenset({"method"})
    directives = (
        Directive(Silenced.TYPES, r"^#\s*(?P<file>(?P<cut>typed:)\s*ignore)"),
        Directive(Silenced.TYPES, r"^#\s*(?P<cut>steep:ignore)(?P<rule> +[A-Z]\w+)?"),
        Directive(Silenced.TYPES, r"^T\.unsafe(?=\()", is_cast=True),
        Directive(
            Silenced.LINT,
            r"(?:^|\s)#\s*(?P<cut>(?:rubocop|standard)\s*:\s*(?:disable|todo))\s+(?:all\b|(?P<rule>[\w/, ]+))",
            covers_file_at_top=True,
        ),
    )
    limits = (Limit(Ability.FUNCTIONS, "Ruby methods that are defined from strings are not seen."),)
    transparent = frozenset({"parenthesized_statements"})

    def crash(self, function: Definition, marker: str) -> list[Edit]:
        # A bare `rescue` does not catch Exception.
        return self.begin_with(function, f"::Kernel.raise(::Exception, '{marker}');")

    def return_nothing(self, function: Definition) -> list[Edit]:
        word = "return" if function.node.type.endswith("method") else "next"
        return self.begin_with(function, f"{word} if true;")

    def begin_with(self, function: Definition, statement: str) -> list[Edit]:
        if function.body.type in ("body_statement", "block_body"):
            return [Edit(function.body.start_byte, function.body.start_byte, f"{statement} ")]
        return wrap(function.body, f"({statement} ", ")")


LANGUAGE = Ruby()
