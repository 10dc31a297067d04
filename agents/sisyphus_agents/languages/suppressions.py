"""Finds what silences a type checker or a linter, and handlers that swallow every error."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from sisyphus_agents.languages.language import Directive
from sisyphus_agents.languages.model import Silenced, Suppression, SwallowedError
from sisyphus_agents.languages.tree import Tree


def find_suppressions(tree: Tree) -> tuple[Suppression, ...]:
    found = list(_casts(tree))
    for node in tree.nodes("comment", "directive"):
        for directive in tree.language.directives:
            found += _directives(tree, node, directive)
    return tuple(sorted(found, key=lambda suppression: suppression.start))


def _directives(tree: Tree, node: Node, directive: Directive) -> Iterator[Suppression]:
    for match in re.finditer(directive.pattern.encode(), tree.data[node.start_byte : node.end_byte]):
        groups = match.groupdict()
        start, end = match.span("cut" if groups.get("cut") else 0)
        line = tree.line_at(node.start_byte + start)
        is_at_top = directive.covers_file_at_top and all(tree.line_at(first.start) > line for first in tree.tokens[:1])
        yield Suppression(
            line=line,
            silences=directive.silences,
            names_rule=groups.get("rule") is not None,
            covers_file=groups.get("file") is not None or is_at_top,
            expects_error=groups.get("expects") is not None,
            is_cast=directive.is_cast,
            text=" ".join(match[0].decode(errors="replace").split()),
            line_text=tree.line_text(line),
            start=node.start_byte + start,
            end=node.start_byte + end,
            replacement=directive.replacement,
        )


def _casts(tree: Tree) -> Iterator[Suppression]:
    for match in tree.matches("cast"):
        start = min(node.start_byte for node in match["cut"])
        end = max(node.end_byte for node in match["cut"])
        line = tree.line_at(start)
        yield Suppression(
            line=line,
            silences=Silenced.ASSUMPTION if "assumption" in match else Silenced.TYPES,
            names_rule="type" in match,
            covers_file=False,
            expects_error=False,
            is_cast=True,
            text=" ".join(tree.data[start:end].decode(errors="replace").split()),
            line_text=tree.line_text(line),
            start=start,
            end=end,
        )


def find_masked_errors(tree: Tree) -> tuple[SwallowedError, ...]:
    """Return the handlers that catch every error and give a constant in its place."""
    found = []
    for handler in tree.parts("handler"):
        tokens = tree.tokens_in(handler.body.start_byte, handler.body.end_byte) if handler.body else []
        if tokens and not any(token.is_name or token.text in ("raise", "throw", "retry") for token in tokens):
            line = tree.line_at(handler.start)
            found.append(SwallowedError(line, tree.line_text(line), has_comment=False))
    return tuple(found)


def find_swallowed_errors(tree: Tree) -> tuple[SwallowedError, ...]:
    comments = tree.ids("comment")
    harmless = comments | tree.ids("inert", "nothing")
    found = []
    for handler in tree.parts("handler"):
        statements = handler.body.named_children if handler.body else []
        if all(statement.id in harmless for statement in statements):
            line = tree.line_at(handler.start)
            has_comment = any(node.id in comments for node in [*handler.node.children, *statements])
            found.append(SwallowedError(line, tree.line_text(line), has_comment))
    return tuple(found)
