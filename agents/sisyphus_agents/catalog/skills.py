"""Skills and Markdown commands: instructions that are loaded on demand."""

import re
import shlex
from pathlib import Path

from sisyphus_agents.catalog.documents import Document
from sisyphus_agents.protocol.data import Data
from sisyphus_agents.protocol.text import encodable, headline

_ARGUMENTS = re.compile(r"\$ARGUMENTS(?:\[(\d{1,3})\])?")
_NUMBERED = re.compile(_ARGUMENTS.pattern + r"|\$(\d)(?!\d|[.,]\d)")  # $10 and $1.50 are prices
_SNIPPET = re.compile(r"(?<!\S)!`([^`\n]+)`|^[ \t]*```![ \t]*\n(.+?)\n[ \t]*```[ \t]*$", re.MULTILINE | re.DOTALL)
_WORD = re.compile(r""""([^"]*)"(?!\S)|'([^']*)'(?!\S)|(\S+)""")


class Snippet(Data, frozen=True):
    """A shell command whose output takes its place."""

    command: str


class MarkdownCommand(Data, frozen=True):
    name: str
    description: str
    body: str
    numbered: bool = True  # False in a skill with no argument-hint, where $1 is likelier to be part of a shell example
    path: Path = Path()

    def expand(self, argument: str) -> list[str | Snippet]:
        """Fill in $ARGUMENTS, $ARGUMENTS[0] and $0 to $9. With none of them, the argument follows the text."""
        argument = argument.strip()
        pattern = _NUMBERED if self.numbered else _ARGUMENTS
        words = ["".join(groups) for groups in _WORD.findall(argument)]
        # Claude Code counted from $1, and now counts from $0.
        first = 0 if any(found[2] == "0" for found in _NUMBERED.finditer(self.body)) else 1

        def meant(found: re.Match[str]) -> list[str]:
            if found[0] == "$ARGUMENTS":
                return words
            index = int(found[1]) if found[1] else int(found[2]) - first
            return words[index : index + 1]

        def in_text(found: re.Match[str]) -> str:
            return argument if found[0] == "$ARGUMENTS" else "".join(meant(found))

        def in_shell(found: re.Match[str]) -> str:
            """What the user typed or piped stays text, whatever quotes the snippet puts around it."""
            if quote := _open_quote(found.string[: found.start()]):
                return quote + shlex.quote(in_text(found)) + quote
            return shlex.join(meant(found))

        parts = [
            pattern.sub(in_text, part) if isinstance(part, str) else Snippet(pattern.sub(in_shell, part.command))
            for part in with_snippets(self.body)
        ]
        if argument and not pattern.search(self.body):
            parts.append(f"\n\n{argument}")
        return parts


class Skill(Data, frozen=True):
    name: str
    description: str
    body: str
    path: Path
    listed: bool = True  # False: only the user calls it up, so no prompt names it
    numbered: bool = False
    needs: tuple[str, ...] = ()  # tools without which an agent is not told of it

    @property
    def folder(self) -> Path:
        return self.path.parent

    @property
    def command(self) -> MarkdownCommand:
        text = f"The skill {self.name}, whose files are in {self.folder}:\n\n{self.body}"
        return MarkdownCommand(
            _command_name(self.name), headline(self.description, 200), encodable(text), self.numbered, self.path
        )


def with_snippets(body: str) -> list[str | Snippet]:
    """Claude Code's !`command`, and its fenced block that opens with ```!."""
    parts: list[str | Snippet] = []
    done = 0
    for found in _SNIPPET.finditer(body):
        parts += [body[done : found.start()], Snippet((found[1] or found[2]).strip())]
        done = found.end()
    return [*parts, body[done:]]


def _open_quote(script: str) -> str:
    """The quote that is in force at its end. A substitution starts with none."""
    opened, at = [""], 0
    while at < len(script):
        char, inside = script[at], opened[-1]
        if (char, inside) in (("'", "'"), ('"', '"'), (")", "("), ("\n", "#")):
            opened.pop()
        elif inside in ("'", "#"):
            pass
        elif char == "\\":
            at += 1
        elif script.startswith("$(", at):
            opened.append("(")
            at += 1
        elif inside != '"' and (char in "'\"(" or (char == "#" and not script[at - 1 : at].strip())):
            opened.append(char)
        at += 1
    return opened[-1].strip("(#")


def read_skill(path: Path) -> Skill:
    document = Document.read(path)
    name = headline(encodable(document.text("name") or path.parent.name))
    body = encodable(document.body.replace("${CLAUDE_SKILL_DIR}", str(path.parent)))
    listed = not document.flag("disable-model-invocation")
    hinted = document.has("argument-hint")
    needs = tuple(document.text("needs-tools").replace(",", " ").split())
    return Skill(name, _description(document), body, path, listed, hinted, needs)


def read_command(path: Path, folder: Path) -> MarkdownCommand:
    """One in a subfolder is /subfolder:name, as in Claude Code."""
    document = Document.read(path)
    name = _command_name(":".join(path.relative_to(folder).with_suffix("").parts))
    return MarkdownCommand(name, headline(_description(document), 200), document.body, path=path)


def _command_name(name: str) -> str:
    return headline(encodable(name)).lower().replace(" ", "-")


def _description(document: Document) -> str:
    if not document.body:
        raise document.fault("", "there are no instructions in this file. Write them below the front matter.")
    return headline(document.text("description") or document.body.splitlines()[0].lstrip("# "), 1024)
