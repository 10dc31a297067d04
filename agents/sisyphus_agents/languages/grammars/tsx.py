"""TypeScript with JSX, in which angle brackets are never a cast."""

from sisyphus_agents.languages.grammars.typescript import TYPED_QUERY, TypeScript


class Tsx(TypeScript):
    grammar = "tree_sitter_typescript.language_tsx"
    query = TYPED_QUERY


LANGUAGE = Tsx()
