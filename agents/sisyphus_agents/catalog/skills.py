"""Skills and Markdown commands: instructions that are loaded on demand."""

import re
from pathlib import Path

from sisyphus_agents.catalog.documents import Document
from sisyphus_agents.protocol.data import Data
from sisyphus_agents.protocol.text import encodable, headline

_ARGUMENTS = re.compile(r"\$ARGUMENTS(?:\[(\d{1,3})\])?")
_NUMBERED = re.compile(_ARGUMENTS.pattern + r"|\$(\d)(?!\d|[.,]\d)")  # $10 and $1.50 are prices
_WORD = re.compile(r""""([^"]*)"(?!\S)|'([^']*)'(?!\S)|(\S+)""")


class MarkdownCommand(Data, frozen=True):
    name: str
    description: str
    body: str
    numbered: bool = True  # False in a skill with no argument-hint, where $1 is likelier to be part of a shell example

    def expand(self, argument: str) -> str:
        """Fills in $ARGUMENTS, $ARGUMENTS[0] and $0 to $9. With none of them, the argument follows the text."""
        argument = argument.strip()
        words = ["".join(groups) for groups in _WORD.findall(argument)]
        # Claude Code counted from $1, and now counts from $0.
        first = 0 if any(found[2] == "0" for found in _NUMBERED.finditer(self.body)) else 1

        def fill(found: re.Match[str]) -> str:
            if found[0] == "$ARGUMENTS":
                return argument
            index = int(found[1]) if found[1] else int(found[2]) - first
            return words[index] if index < len(words) else ""

        text, filled = (_NUMBERED if self.numbered else _ARGUMENTS).subn(fill, self.body)
        return text if filled or not argument else f"{text}\n\n{argument}"


class Skill(Data, frozen=True):
    name: str
    description: str
    body: str
    folder: Path
    listed: bool = True  # False: only the user calls it up, so no prompt names it
    numbered: bool = False

    @property
    def command(self) -> MarkdownCommand:
        text = f"The skill {self.name}, whose files are in {self.folder}:\n\n{self.body}"
        return MarkdownCommand(
            _command_name(self.name), headline(self.description, 200), encodable(text), self.numbered
        )


def read_skill(path: Path) -> Skill:
    document = Document.read(path)
    name = headline(encodable(document.text("name") or path.parent.name))
    body = encodable(document.body.replace("${CLAUDE_SKILL_DIR}", str(path.parent)))
    listed = not document.flag("disable-model-invocation")
    hinted = bool(re.search("(?im)^argument-hint", document.head))
    return Skill(name, _description(document), body, path.parent, listed, hinted)


def read_command(path: Path, folder: Path) -> MarkdownCommand:
    """One in a subfolder is /subfolder:name, as in Claude Code."""
    document = Document.read(path)
    name = _command_name(":".join(path.relative_to(folder).with_suffix("").parts))
    return MarkdownCommand(name, headline(_description(document), 200), document.body)


def _command_name(name: str) -> str:
    return headline(encodable(name)).lower().replace(" ", "-")


def _description(document: Document) -> str:
    if not document.body:
        raise document.fault("", "there are no instructions in this file. Write them below the front matter.")
    return headline(document.text("description") or document.body.splitlines()[0].lstrip("# "), 1024)
