"""TypeScript, which is JavaScript with types that never run."""

from sisyphus_agents.languages.grammars.javascript import FUNCTION, SHARED_QUERY, JavaScript

TYPED_QUERY = (
    SHARED_QUERY
    + r"""
(public_field_definition name: (_) @name value: FUNCTION @function)
(abstract_class_declaration name: (_) @name) @scope
(internal_module name: (_) @name) @scope
(class_body (decorator) @decorator) @decorated
[(abstract_class_declaration) (enum_declaration)] @idle
[(type_annotation) (type_predicate_annotation) (asserts_annotation) (type_parameters) (type_arguments)
 (interface_declaration) (type_alias_declaration) (ambient_declaration) (function_signature) (method_signature)
 (abstract_method_signature) (index_signature) (implements_clause) (override_modifier)] @inert
(export_statement
 [(interface_declaration) (type_alias_declaration) (ambient_declaration) (function_signature) "type"]) @inert
(import_statement "type") @inert
(import_specifier "type") @inert
(method_definition (accessibility_modifier) @inert)
(public_field_definition [(accessibility_modifier) "readonly" "?" "!"] @inert)
(optional_parameter "?" @inert)
(non_null_expression "!" @inert)
(as_expression "as" @inert . _ @inert)
(satisfies_expression "satisfies" @inert . (_) @inert)
((predefined_type) @lax (#eq? @lax "any"))
(non_null_expression) @lax
((as_expression . (_) @_value "as" @cut . (_) @cut @type) @cast @assumption
  (#not-match? @type "^(any|unknown)$") (#not-match? @_value "as unknown$"))
((as_expression "as" @cut . (predefined_type) @cut @_type) @cast (#eq? @_type "any"))
((as_expression (as_expression "as" @cut . (predefined_type) @cut @_type) (_) @type) @cast
  (#eq? @_type "unknown") (#not-eq? @type "any"))
""".replace("FUNCTION", FUNCTION)
)


class TypeScript(JavaScript):
    name = "TypeScript"
    grammar = "tree_sitter_typescript.language_typescript"
    query = TYPED_QUERY + '((type_assertion (type_arguments) @cut) @cast (#eq? @cut "<any>"))'
    transparent = JavaScript.transparent | {
        "required_parameter",
        "optional_parameter",
        "as_expression",
        "satisfies_expression",
        "non_null_expression",
        "type_assertion",
    }
    nothing = "(undefined as never)"


LANGUAGE = TypeScript()
