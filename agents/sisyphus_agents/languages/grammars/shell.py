"""POSIX shell and Bash, with Bats and shUnit2."""

import re

from sisyphus_agents.languages.language import Definition, Directive, Edit, Language
from sisyphus_agents.languages.model import Ability, Limit, Silenced

_QUERY = r"""
(function_definition name: (_) @name body: (_) @body) @function
[(program) (compound_statement) (do_group) (subshell)] @block
(if_statement "then" (_) @statement)
(else_clause (_) @statement)
(elif_clause (_) @statement)
(case_item ")" (_) @statement)
((command) @idle (#eq? @idle ":"))
(else_clause) @idle
(comment) @comment
([(raw_string) (string)] @string (#not-match? @string "[$`\\\\]"))

((program (command name: (_) @_call argument: (_) @name) @decorator . (compound_statement) @test) @decorated
 (#eq? @_call "@test"))
((function_definition name: (_) @name) @test (#match? @name "^test[_A-Z]"))
((command name: (_) @skip) (#any-of? @skip "skip" "startSkipping"))
((function_definition name: (_) @_is) @file_mark (#any-of? @_is "setup" "setup_file"))
[(if_statement) (list)] @conditional
(test_command) @assertion
((command name: (_) @_call) @assertion (#match? @_call "^(assert|refute|test$)"))
(for_statement value: (_) @row)
((list . (_) @guarded "||" (command) @_else) (#any-of? @_else "true" ":"))
(compound_statement (function_definition name: (_) @mock))
"""
_BATS_HEADING = re.compile(rb"(?m)^([ \t]*@test[ \t].*?\S)[ \t]([ \t]*\{(?=\s))")


class Shell(Language):
    name = "shell"
    grammar = "tree_sitter_bash.language"
    query = _QUERY
    redefinable = frozenset({"function_definition"})
    directives = (
        Directive(
            Silenced.LINT,
            r"^#\s*(?P<cut>shellcheck)\s.*\bdisable=(?:all\b|(?P<rule>[\w,-]+))",
            covers_file_at_top=True,
        ),
    )
    limits = (
        Limit(Ability.PARSE, "Shell's grammar refuses some valid scripts, so only a shell can say what is valid."),
        Limit(Ability.CRASH, "A shell function that crashes in a subshell stops only that subshell."),
    )
    layout = frozenset({";", "(", ")", "function", "\n"})
    crash_statement = "echo MARKER >&2; exit 70;"
    return_statement = "return 0;"

    def prepare(self, data: bytes) -> bytes:
        """With a semicolon before its brace, a Bats test reads as a command and a block."""
        return _BATS_HEADING.sub(rb"\1;\2", data)

    def begin_with(self, function: Definition, statement: str) -> list[Edit]:
        if function.body.type == "subshell":
            return [Edit(function.body.start_byte + 1, function.body.start_byte + 1, f" {statement} ")]
        return super().begin_with(function, statement)


LANGUAGE = Shell()
