"""Parses bash. Only listed constructs count as understood; the rest is still searched for commands."""

import re
import time
from functools import cache
from itertools import pairwise
from typing import TYPE_CHECKING

from msgspec.structs import replace

from sisyphus_agents.workspace.commands.words import ShellCall, ShellScript, Target, Word

if TYPE_CHECKING:
    from tree_sitter import Language, Node

MAX_BYTES = 100_000
MAX_DEPTH = 120
MAX_CALLS = 1_000
MAX_PIPES = 2_000  # an unfinished pipeline takes the parser quadratic memory
MAX_SECONDS = 1.0  # of CPU; some malformed texts take the parser quadratic time

_GROUPS = {
    *("program", "list", "pipeline", "subshell", "compound_statement", "negated_command", "redirected_statement"),
    *("if_statement", "elif_clause", "else_clause", "do_group"),
}
_MULTILINE = (_GROUPS - {"redirected_statement"}) | {"for_statement", "command_substitution", "heredoc_redirect"}
_PUNCTUATION = {
    *("&&", "||", "|", "|&", ";", "!", "(", ")", "{", "}", "$(", "comment"),
    *("if", "then", "elif", "else", "fi", "for", "in", "do", "done"),
}
_WORDS = {
    "word",
    "number",
    "string",
    "raw_string",
    "concatenation",
    "simple_expansion",
    "expansion",
    "command_substitution",
}
_HARMLESS_SETTING = re.compile(r"(LC_ALL|LANG|TZ|NO_COLOR|FORCE_COLOR|CI|COLUMNS)=[\w.-]*|(GIT_)?PAGER=(cat)?")
# Tests run the project's code anyway, so it adds nothing to import from its folders.
_TESTS_WITH_PATH = re.compile(r"PYTHONPATH=(\.|\w+)(:(\.|\w+))* +(pytest|[\w./]*python3? (-B )?-m (pytest|unittest))\b")
_OWN_VARIABLE = re.compile(r"[a-z][a-z0-9_]*")  # those that steer programs are in upper case
_VARIABLE = re.compile(r"\$(\w+|[?#@*]|\{\w+\})", re.ASCII)
# The grammar takes these for spaces, and bash does not.
_FALSE_SPACE = re.compile(r"[\x00-\x08\x0b-\x1f\ufeff]|[^ \t]\\\n")
_STREAMS = ("/dev/null", "/dev/stdout", "/dev/stderr")


class _TooComplex(Exception):
    pass


@cache
def _bash() -> "Language":
    import tree_sitter
    import tree_sitter_bash

    return tree_sitter.Language(tree_sitter_bash.language())


def parse(text: str, trail: tuple[Word, ...] = ()) -> ShellScript:
    reader = _SyntaxReader(trail)
    try:
        reader.read(text, 0)
    except _TooComplex:
        return ShellScript(understood=False, too_complex=True)
    return reader.script


def _quoted_document(text: str) -> str | None:
    """The body of a here-document in which nothing expands, provided that it ends where it seems to."""
    found = re.fullmatch(r"<< ?(['\"])(\w+)\1\n(.*)\n\2", text, re.DOTALL)
    return found[3] if found and not re.search(rf"(?m)^{found[2]}", found[3]) else None


class _SyntaxReader:
    def __init__(self, trail: tuple[Word, ...]) -> None:
        self.script = ShellScript()
        self.trail = trail
        self.source = b""
        self.deadline = time.thread_time() + MAX_SECONDS

    def text(self, node: "Node") -> str:
        return self.source[node.start_byte : node.end_byte].decode(errors="replace")

    def is_late(self) -> bool:
        return time.thread_time() > self.deadline

    def expect(self, condition: object) -> None:
        if not condition:
            self.script.understood = False

    def read(self, text: str, depth: int) -> None:
        """Parse a script and add its calls. Of one that is not understood, still note what may be a call of git."""
        from tree_sitter import Parser

        source = text.encode(errors="replace")
        if len(source) > MAX_BYTES or text.count("|") > MAX_PIPES:
            raise _TooComplex
        # Fed in pieces, so that it can be stopped and other threads get their turn.
        root = Parser(_bash()).parse(lambda at, _: b"" if self.is_late() else source[at : at + 256]).root_node
        if self.is_late():
            raise _TooComplex
        self.expect(not root.has_error and not _FALSE_SPACE.search(text))
        self.expect(not source[: root.start_byte].strip() and not source[root.end_byte :].strip())
        outer = self.source
        self.source = source
        self.statement(root, depth)
        self.source = outer
        if root.has_error:
            for found in re.findall(r"\bgit[ \t][^\n;&|()`]*", text):
                self.add([Word(word.strip("'\"")) for word in found.split()])
        if "\\\n" in text and not self.script.understood and depth == 0:
            self.read(text.replace("\\\n", ""), 1)

    def add(self, words: list[Word]) -> None:
        if len(self.script.calls) >= MAX_CALLS:
            raise _TooComplex
        self.script.calls.append(ShellCall(tuple(words), self.trail))
        if words[0].text in ("cd", "pushd"):
            self.trail += (words[-1] if len(words) > 1 else Word("~"),)

    def statement(self, node: "Node", depth: int) -> None:
        """Add the calls in a statement. Anything that fails an `expect` marks the script as not understood."""
        if depth > MAX_DEPTH:
            raise _TooComplex
        if self.hides_dash(node):
            self.group(node, depth)
            self.extend_last([Word("-")])
            return
        self.check_spacing(node)
        match node.type:
            case "command":
                self.command(node, depth)
            case "file_redirect" | "heredoc_redirect" | "herestring_redirect":
                # The grammar hangs the arguments that follow a redirect on the redirect.
                self.extend_last(self.redirect(node, depth))
            case "variable_assignment":
                self.script.plain = False
                self.expect(_OWN_VARIABLE.fullmatch(self.text(node.children[0])))
                for value in node.children[2:]:
                    self.word(value, depth + 1)
            case "for_statement":
                self.loop(node, depth)
            case "test_command" if node.children[0].type == "[":
                self.expect("\n" not in self.text(node) and self.text(node).startswith("[ "))
                self.add([Word("test"), *self.condition(node, depth)])
            case "comment":
                self.expect(self.source[: node.start_byte][-1:] in b" \t\n" and self.text(node).startswith("#"))
            case kind if kind not in _PUNCTUATION:
                self.expect(kind in _GROUPS)
                self.group(node, depth)

    def extend_last(self, words: list[Word]) -> None:
        if self.script.calls:
            last = self.script.calls[-1]
            self.script.calls[-1] = replace(last, words=(*last.words, *words))

    def hides_dash(self, node: "Node") -> bool:
        """The grammar drops the dash in `git commit -F - <<'EOF'`."""
        if node.type != "redirected_statement" or node.child_count != 2:
            return False
        body, redirect = node.children
        return redirect.type == "heredoc_redirect" and self.source[body.end_byte : redirect.start_byte] == b" - "

    def loop(self, node: "Node", depth: int) -> None:
        self.script.plain, trail = False, self.trail
        for child in node.children:
            if child.type == "variable_name":
                self.expect(_OWN_VARIABLE.fullmatch(self.text(child)))
            elif child.type in _WORDS:
                self.word(child, depth + 1)
            else:
                self.statement(child, depth + 1)
        self.expect(self.trail == trail)

    def group(self, node: "Node", depth: int) -> None:
        trail = self.trail
        if not node.children and node.type != "raw_string":
            self.search(self.text(node), depth)
        for child in node.children:
            self.statement(child, depth + 1)
        if node.type in ("subshell", "command_substitution"):
            self.trail = trail

    def search(self, text: str, depth: int) -> None:
        """For substitutions that the grammar leaves in plain text."""
        for quoted, bracketed in re.findall(r"(?<!\\)(?:`([^`]+)`|\$\(([^()]+)\))", text):
            self.read(quoted or bracketed, depth + 20)

    def check_spacing(self, node: "Node") -> None:
        """Bash must split the words where the grammar did."""
        spaces = b" \t\n" if node.type in _MULTILINE else b" \t"
        for left, right in pairwise(node.children):
            gap = self.source[left.end_byte : right.start_byte].replace(b"\\\n", b"")
            joins = node.type != "command" or (right.type.endswith("_redirect") and self.text(right)[:1] in "<>&")
            self.expect(not gap.strip(spaces) and (gap or joins))

    def command(self, node: "Node", depth: int) -> None:
        words: list[Word] = []
        for child in node.children:
            if child.type == "variable_assignment":
                if not (_HARMLESS_SETTING.fullmatch(self.text(child)) or _TESTS_WITH_PATH.match(self.text(node))):
                    self.expect(False)
                    self.statement(child, depth + 1)
            elif child.type.endswith("_redirect"):
                words += self.redirect(child, depth + 1)
            else:
                words.append(self.word(child.children[0] if child.type == "command_name" else child, depth + 1))
        if words:
            self.add(words)

    def condition(self, node: "Node", depth: int) -> list[Word]:
        if depth > MAX_DEPTH:
            raise _TooComplex
        self.check_spacing(node)
        words = []
        for child in node.children:
            if child.type in ("unary_expression", "binary_expression"):
                words += self.condition(child, depth + 1)
            elif child.type in ("test_operator", "!", "=", "==", "!="):
                words.append(Word(self.text(child)))
            elif child.type not in ("[", "]"):
                words.append(self.word(child, depth + 1))
        return words

    def redirect(self, node: "Node", depth: int) -> list[Word]:
        """Note what a redirect reads or writes, and return the command's arguments that came after it."""
        if node.type == "heredoc_redirect":
            self.document(node, depth)
            return []
        self.check_spacing(node)
        operator = next((child.type for child in node.children if not child.is_named), "")
        words = []
        for child in node.named_children:
            if child.type == "file_descriptor":
                self.expect(self.text(child).isdecimal())
            else:
                words.append(self.word(child, depth + 1))
        self.expect(len(words) == 1)
        if words:
            self.note_redirect(operator, words[0])
        return words[1:]

    def note_redirect(self, operator: str, target: Word) -> None:
        is_stream = target.text in _STREAMS or (operator == ">&" and target.text in ("1", "2"))
        if operator == "<<<":
            self.script.documents.append(target.text)
        elif operator == "<":
            self.expect(target.kind == "literal" and not target.text.startswith(("/dev/tcp", "/dev/udp")))
            self.script.inputs.append(target)
        elif not is_stream:
            self.script.outputs.append(Target(target, self.trail, "add" if ">>" in operator else "overwrite"))

    def document(self, node: "Node", depth: int) -> None:
        parts = [child.type for child in node.children]
        ends_line = self.source[node.end_byte : node.end_byte + 1] in b"\n"
        simple = parts == ["<<", "heredoc_start", "heredoc_body", "heredoc_end"] and ends_line
        self.expect(simple and _quoted_document(self.text(node)) is not None)
        quoted = False
        for child in node.children:
            if child.type == "heredoc_start":
                quoted = any(mark in self.text(child) for mark in "'\"\\")
            elif child.type == "heredoc_body":
                self.script.documents.append(self.text(child))
                if not quoted:
                    self.search(self.text(child), depth)
            elif not simple:
                self.statement(child, depth + 1)

    def word(self, node: "Node", depth: int) -> Word:
        """Return an argument, which is "unknown" if only running the script would tell. Calls in it are added."""
        if depth > MAX_DEPTH:
            raise _TooComplex
        text = self.text(node)
        match node.type:
            case "word" | "number" if not node.children:
                return self.unquoted(text, depth)
            case "raw_string":
                return Word(text[1:-1])
            case "string":
                return self.string(node, depth)
            case "concatenation":
                return self.concatenation(node, depth)
            case "simple_expansion" | "expansion":
                self.script.variables.update(re.findall(r"\$\{?(\w+)", text))
                if not _VARIABLE.fullmatch(text.lstrip(" ")):
                    self.expect(False)
                    self.group(node, depth)
            case "command_substitution":
                self.script.plain = False
                self.check_spacing(node)
                self.expect(
                    text.startswith("$(") and not text.startswith("$((") and node.children[1].type != "file_redirect"
                )
                self.group(node, depth)
            case "ansi_c_string":
                self.expect(False)
                return Word(text[2:-1], "unknown")
            case _:
                self.expect(False)
                self.group(node, depth)
        return Word(text, "unknown")

    def unquoted(self, text: str, depth: int) -> Word:
        active = re.sub(r"\\[^\n]", "", text)  # the characters that no backslash escapes
        self.expect(not re.search(r"[\s\\`$'\"<>|&;()]", active))
        self.search(text, depth)
        value = re.sub(r"\\(.)", r"\1", text)
        if re.match(r"~[^/]", active):  # such as another user's home
            return Word(value, "unknown")
        return Word(value, "glob" if re.search(r"[*?\[]", active) else "literal")

    def concatenation(self, node: "Node", depth: int) -> Word:
        """Read a word that is made of several parts, such as `src/"$name".py`. It is as uncertain as any of them."""
        parts = [self.word(child, depth + 1) for child in node.children]
        self.expect("".join(map(self.text, node.children)) == self.text(node))
        value = "".join(part.text for part in parts)
        kinds = {part.kind for part in parts}
        expands_braces = re.search(r"\{.*(,|\.\.)", value, re.DOTALL)
        if "unknown" in kinds or expands_braces:
            return Word(value, "unknown")
        return Word(value, "glob" if "glob" in kinds else "literal")

    def string(self, node: "Node", depth: int) -> Word:
        inside = self.text(node)[1:-1]
        self.expect(self.text(node).startswith('"'))
        # The usual way to pass a commit message.
        wrapped = re.fullmatch(r"\$\(cat (<<.*\w)\n\s*\)", inside, re.DOTALL)
        if wrapped and (message := _quoted_document(wrapped[1])) is not None:
            return Word(message)
        expansions = [child for child in node.named_children if child.type != "string_content"]
        rest = inside
        for child in expansions:
            self.word(child, depth + 1)
            rest = rest.replace(self.text(child).lstrip(" "), "", 1)
        self.expect(not re.search(r'[`"]|\$[^\s|)/]', re.sub(r"(?s)\\.", "", rest)))
        value = re.sub(r'\\([$`"\\])|\\\n', r"\1", inside)
        return Word(value, "unknown" if expansions else "literal")
