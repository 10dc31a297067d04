"""A source file with its code told apart from its comments and strings, and the tests that it defines."""

import os
import re
from functools import cached_property

from sisyphus_agents.project.files import decoded, is_test
from sisyphus_agents.project.generated import is_generated_source
from sisyphus_agents.protocol.data import Data

_SUFFIXES = {
    "python": "py pyi",
    "script": "js jsx mjs cjs ts tsx mts cts vue svelte",
    "go": "go",
    "rust": "rs",
    "ruby": "rb",
    "braces": "java kt kts scala cs cpp cc cxx hpp h swift dart php",
}
LANGUAGES = {f".{suffix}": language for language, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}

_QUOTED = r""""(?:\\.|[^"\\\n])*+"|'(?:\\.|[^'\\\n])*+'"""
_TRIPLE = r'''"""(?:\\.|[^\\])*?"""|\'\'\'(?:\\.|[^\\])*?\'\'\''''
_SLASHES = r"(?P<comment>//[^\n]*|/\*.*?(?:\*/|\Z))"
_NOT_CODE = {
    "python": rf"(?P<comment>#[^\n]*)|{_TRIPLE}|{_QUOTED}",
    "ruby": rf"(?P<comment>#[^\n]*)|{_QUOTED}",
    "script": rf"{_SLASHES}|{_QUOTED}|`(?:\\.|[^`\\])*+`"
    r"|(?:(?<=[(=,:\[!])|(?<=[=,:&|] )|(?<=return ))/(?:\\.|[^/\\\n])++/",
    "go": rf"{_SLASHES}|{_QUOTED}|`[^`]*`",
    "rust": rf"""{_SLASHES}|\br(?P<fence>#*)".*?"(?P=fence)|"(?:\\.|[^"\\])*+"|'(?:\\.|[^'\\])'""",
    "braces": rf"{_SLASHES}|{_TRIPLE}|{_QUOTED}",
}
# Each starts at the test's first decorator or attribute, if it has any.
_TESTS = {
    "python": r"^[ \t]*(?:async )?def (?P<name>test\w*)",
    "script": r"""(?<![\w.$])(?:t\.|[xf])?(?:it|test)(?:\.(?:skip|only|todo|fixme|failing|concurrent|serial))*"""
    r"""(?:\.(?:each|skipIf|runIf)\((?:[^()]|\([^()]*\))*+\))?\(\s*["'`](?P<name> *)["'`]""",
    "go": r"^func (?P<name>Test(?!Main\b)\w*)",
    "rust": r"#\[(?:\w+::)?(?:rs)?test\b[^{;]*?\bfn (?P<name>\w+)",
    "ruby": r"""^[ \t]*(?:def (?P<method>test_\w+)|x?(?:it|test)[ (]["'](?P<name> *)["'])""",
    "braces": r"(?:@(?:Parameterized)?Test\b|\[(?:Fact|Theory|Test|TestMethod)\b)"
    r"[^{;]*?\b(?:void|fun|func|Task) (?P<name>\w+)",
}
_GENERATED_MARK = re.compile(r"(?i)@generated|do not (edit|modify)|auto-?generated|automatically generated")


class Case(Data, frozen=True):
    name: str
    start: int
    end: int
    text: str  # with its decorators, without its name


class SourceFile:
    def __init__(self, path: str, data: bytes | None) -> None:
        self.path, self.text = path, decoded(data)
        self.language = LANGUAGES[os.path.splitext(path)[1].lower()]

    @cached_property
    def _pieces(self) -> list[re.Match[str]]:
        return list(re.finditer(_NOT_CODE[self.language], self.text, re.S))

    @cached_property
    def code(self) -> str:
        """The text with comments and the insides of strings blanked, everything staying in its place."""
        parts, done = [], 0
        for piece in self._pieces:
            blank = "\n".join(" " * len(line) for line in piece[0].split("\n"))
            parts += [self.text[done : piece.start()], blank if piece["comment"] else f'"{blank[1:-1]}"']
            done = piece.end()
        return "".join([*parts, self.text[done:]])

    @property
    def comments(self) -> list[tuple[int, str]]:
        return [(piece.start(), piece[0]) for piece in self._pieces if piece["comment"]]

    @property
    def is_generated(self) -> bool:
        head = "\n".join(line for line in self.text[:1000].split("\n")[:8] if re.match(r"""\s*[#/*"']""", line))
        return is_generated_source(self.path) or bool(_GENERATED_MARK.search(head))

    @cached_property
    def tests(self) -> list[Case]:
        if self.language != "rust" and not is_test(self.path):
            return []
        cases = []
        for found in re.finditer(_TESTS[self.language], self.code, re.M):
            name_start, name_end = found.span(found.lastgroup or 0)
            start, end = self._with_decorators(found.start()), self.block_end(found.start(), name_end)
            if "fixture" not in self.code[start : found.start()]:
                text = self.text[start:name_start] + " " + self.text[name_end:end]
                cases.append(Case(self.text[name_start:name_end], start, end, text))
        return cases

    def block_end(self, start: int, after: int) -> int:
        """Where the lines that are indented under the one at `start` end. The search begins at `after`."""
        line = self.code[self.code.rfind("\n", 0, start) + 1 : after]
        depth = len(line) - len(line.lstrip())
        beyond = re.compile(rf'\n[ \t]{{0,{depth}}}[^\s)\]{{}}"]').search(self.code, after)
        return beyond.start() if beyond else len(self.code)

    def line_number(self, at: int) -> int:
        return self.text.count("\n", 0, at) + 1

    def line_at(self, at: int) -> str:
        start = max(self.text.rfind("\n", 0, at) + 1, at - 200)
        return self.text[start : at + 200].split("\n")[0].strip()

    def _with_decorators(self, start: int) -> int:
        start = at = self.code.rfind("\n", 0, start) + 1
        open_brackets = 0
        while at and self.language != "script":
            end, at = at, self.code.rfind("\n", 0, at - 1) + 1
            line = self.code[at:end].strip()
            open_brackets += line.count(")") - line.count("(")
            if open_brackets <= 0 and line:
                if not line.startswith(("@", "#[", "[")):
                    break
                start = at
        return start
