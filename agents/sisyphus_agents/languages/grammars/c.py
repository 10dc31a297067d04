"""C."""

import re

from sisyphus_agents.languages.language import Definition, Directive, Edit, Language, field_text, text_of
from sisyphus_agents.languages.model import Ability, Limit, Silenced

# C++'s grammar has all of these nodes too.
SHARED_QUERY = r"""
(function_definition declarator: [
  (function_declarator declarator: (_) @name)
  (_ (function_declarator declarator: (_) @name))
  (_ (_ (function_declarator declarator: (_) @name)))] body: (_) @body) @function
[(translation_unit) (compound_statement)] @block
(if_statement consequence: (_) @statement)
(else_clause (_) @statement)
(for_statement body: (_) @statement)
(while_statement body: (_) @statement)
(case_statement ":" (_) @statement)
(preproc_ifdef [(expression_statement) (return_statement) (if_statement) (declaration)] @statement)
(preproc_if [(expression_statement) (return_statement) (if_statement) (declaration)] @statement)
(preproc_else [(expression_statement) (return_statement) (if_statement) (declaration)] @statement)
[(preproc_include) (preproc_def) (preproc_function_def) (preproc_ifdef) (preproc_if) (preproc_call) (type_definition)
 (struct_specifier) (enum_specifier)] @idle
(declaration declarator: [(identifier) (function_declarator)]) @idle
((expression_statement (cast_expression value: (identifier))) @idle (#match? @idle "^\\(void\\)"))
(comment) @comment
((preproc_call) @directive @inert (#match? @inert "^#\\s*pragma\\s+(\\w+ diagnostic|warning)"))
(string_literal) @string
(for_statement ";" @significant)

((function_definition declarator: (function_declarator declarator: (identifier) @name)) @test (#match? @name "^test_"))
((call_expression function: (_) @skip) (#match? @skip "^(GTEST_SKIP|SKIP|TEST_IGNORE(_MESSAGE)?)$"))
(if_statement) @conditional
((call_expression function: (identifier) @_call) @assertion
 (#match? @_call "^(assert|ck_assert|(TEST_|CU_)?ASSERT|EXPECT_|REQUIRE|CHECK)"))
((if_statement condition: (_) @_never consequence: (_) @guarded) (#any-of? @_never "(0)" "(false)"))
((preproc_if condition: (_) @_never !alternative) @guarded (#eq? @_never "0"))
(init_declarator declarator: (array_declarator) value: (initializer_list) @table)
"""
_SCALAR = re.compile(r"(\w+ )*(bool|_Bool|char|short|int|long|unsigned|float|double|(std::)?(u?int\d+|s?size)_t)")


class C(Language):
    name = "C"
    grammar = "tree_sitter_c.language"
    query = SHARED_QUERY
    directives = (
        Directive(
            Silenced.LINT,
            r'^#\s*pragma\s+(?:\w+ diagnostic ignored\s+"-W(?:all|extra|everything)"'
            r'|(?P<rule>\w+ diagnostic ignored\s+".*"|warning\s*\(\s*(?:disable|suppress).*\)))',
            covers_file_at_top=True,
        ),
        Directive(Silenced.LINT, r"^[/*\s]*(?P<cut>NOLINT)(?:NEXTLINE|BEGIN)?\b(?P<rule>\([^*)][^)]*\))?"),
        Directive(Silenced.LINT, r"^[/*\s]*(?P<cut>cppcheck-suppress)(?P<file>-file)?(?P<rule>[ \[]+\w+)?"),
    )
    limits: tuple[Limit, ...] = (
        Limit(Ability.PARSE, "C and C++ are read without expanding macros, so only a compiler can say what is valid."),
        Limit(Ability.FUNCTIONS, "C and C++ functions and tests that a macro defines may not be seen."),
        Limit(Ability.CRASH, "C and C++ functions are made to crash with built-ins that only GCC and Clang have."),
    )
    compiler_warns = True
    layout = Language.layout | {"\n"}
    # Built-ins need no header. The spaces push the marker out of the stream's buffer, which a crash would discard.
    crash_statement = '__builtin_printf("MARKER\\n%16384s", ""); __builtin_abort();'

    def prepare(self, data: bytes) -> bytes:
        return data.replace(b"\\\r\n", b" \\\n")

    def return_nothing(self, function: Definition) -> list[Edit]:
        if "noreturn" in heading_of(function).lower():
            return []
        value = self.zero_value(function)
        return [] if value is None else self.begin_with(function, f"return {value};")

    def zero_value(self, function: Definition) -> str | None:
        result = field_text(function.node, "type")
        if field_text(function.node, "declarator").startswith(("*", "(")) or _SCALAR.fullmatch(result):
            return "0"
        if result == "void":
            return ""
        return self.empty_object(result)

    def empty_object(self, result: str) -> str | None:
        return f"__extension__ ({result}){{0}}" if re.fullmatch(r"[\w ]+", result) else None

    def begin_with(self, function: Definition, statement: str) -> list[Edit]:
        """The rest gets a block of its own, since old C wants a block's declarations before its statements."""
        edits = super().begin_with(function, f"if ((1)) {{ {statement} }} {{")
        end = function.body.end_byte
        return [*edits, Edit(end - 1, end - 1, "}")] if edits and not function.body.children[-1].is_missing else []


def heading_of(function: Definition) -> str:
    return " ".join(text_of(child) for child in function.node.children if child != function.body)


LANGUAGE = C()
