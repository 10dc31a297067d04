"""Finds and reads instruction files: the user's own, each folder's, what they import, and Claude Code's rules."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from sisyphus_agents.catalog.documents import DOCUMENT_BYTES, Document, markdown_files
from sisyphus_agents.config.layers import Config
from sisyphus_agents.config.paths import real_path, seen_from
from sisyphus_agents.config.places import claude_home
from sisyphus_agents.protocol.data import Data
from sisyphus_agents.protocol.errors import UsageError
from sisyphus_agents.protocol.text import not_utf8
from sisyphus_agents.workspace.files.globs import matcher
from sisyphus_agents.workspace.files.textfile import TextFile
from sisyphus_agents.workspace.secrets import Secrets

HEADING = re.compile(r"^# (?:The user's own|Project) instructions from (.+)$", re.MULTILINE)  # in a prompt
_CODE = re.compile(r"^ *```.*?^ *```|`[^`\n]*`", re.MULTILINE | re.DOTALL)
_IMPORT = re.compile(r"(?<!\S)@((?:~/)?(?:[\w./+-]|\\ ){0,200}\w)")
_IMPORTS = 50  # for one file, with those that they import
_COMMA = re.compile(r",(?![^{}]*\})")  # but not one between braces


class Instruction(Data, frozen=True):
    path: Path  # with links resolved
    heading: str
    text: str
    patterns: tuple[str, ...] = ()  # a rule's `paths`; with none it always applies

    def covers(self, relative: Path | None) -> bool:
        names = [str(one) for one in (relative, *relative.parents[:-1])] if relative else []
        return not self.patterns or any(any(map(matcher(pattern), names)) for pattern in self.patterns)


class Instructions:
    def __init__(self, config: Config, secrets: Secrets, root: Path) -> None:
        self._config, self._secrets, self._root = config, secrets, real_path(root)
        self._claude = claude_home()
        self.faults: list[str] = []  # in files that should have been sent as they are
        self.unused: list[str] = []  # what is passed over on purpose

    def applying(self, folder: Path, file: Path | None = None) -> list[Instruction]:
        """For work in a folder, or on a file in it: the user's own, then each folder's from the root down."""
        root, folder = self._root, real_path(folder)
        folders = [one for one in (*reversed(folder.parents), folder) if one.is_relative_to(root)] or [root]
        sources = [(root, self._own()), *((one, self._of(one)) for one in folders)]
        found: dict[Path, Instruction] = {}
        for base, instructions in sources:
            relative = file.relative_to(base) if file and file.is_relative_to(base) else None
            for one in instructions:
                if one.covers(relative):
                    found.setdefault(one.path, one)
        return list(found.values())

    def read_again(self, path: Path) -> list[Instruction]:
        """One that has applied before, unless it is gone."""
        return [one] if (one := self._read(path, own=not path.is_relative_to(self._root))) else []

    def unwritten(self) -> list[Path]:
        """Where the project, or the user, could begin an AGENTS.md that displaces no other file."""
        root, config = self._root, self._config.places.config
        theirs = {root: [root, root / ".claude"], config: [self._claude]}
        return [
            real_path(folder) / "AGENTS.md"
            for folder, others in theirs.items()
            if not (_named(folder, "AGENTS.md") or any(_named(other, "CLAUDE.md") for other in others))
        ]

    def _own(self) -> Iterator[Instruction]:
        ours, theirs = _named(self._config.places.config, "AGENTS.md"), _named(self._claude, "CLAUDE.md")
        return self._gather(ours, theirs, [], self._claude / "rules", own=True)

    def _of(self, folder: Path) -> Iterator[Instruction]:
        theirs = _named(folder, "CLAUDE.md") + _named(folder / ".claude", "CLAUDE.md")
        local = _named(folder, "CLAUDE.local.md")
        return self._gather(_named(folder, "AGENTS.md"), theirs, local, folder / ".claude/rules", own=False)

    def _gather(
        self, ours: list[Path], theirs: list[Path], local: list[Path], rules: Path, own: bool
    ) -> Iterator[Instruction]:
        """An AGENTS.md takes the place of CLAUDE.md, which is most often its copy."""
        found = [one for path in ours[:1] for one in self._with_imports(path, own)]
        for path in theirs if found else ():
            if _says_more(path, found):
                name = os.path.relpath(path, ours[0].parent)
                self.unused.append(f"{path} is not read, as there is {ours[0]}. To have both, add @{name} to that.")
        for path in [*([] if found else theirs), *local]:
            found += self._with_imports(path, own)
        yield from found
        for path in markdown_files(rules):
            yield from self._with_imports(path, own, self._rule)

    def _with_imports(
        self, path: Path, own: bool, parse: Callable[[Instruction], Instruction] = lambda one: one
    ) -> list[Instruction]:
        if not (first := self._read(path, own)):
            return []
        first = parse(first)
        found, tried = [(path, first)], {first.path}
        for named, one in found:  # which grows by what each file imports
            for imported in _imports(one.text, (named.parent, one.path.parent)):
                if real_path(imported) in tried:
                    continue
                tried.add(real_path(imported))
                if len(found) > _IMPORTS:
                    self.faults.append(f"{imported} is not read: {path} has more than {_IMPORTS} imports.")
                elif self._secrets.denied.covers(imported, self._root):
                    self.unused.append(f"{imported} is not sent as instructions: a deny rule covers it.")
                elif more := self._read(imported, own):
                    found.append((imported, Instruction(more.path, more.heading, more.text, first.patterns)))
        return [one for _, one in found]

    def _read(self, named: Path, own: bool) -> Instruction | None:
        path = real_path(named)
        if not os.path.isfile(path):
            return None
        if self._secrets.is_secret(named) or not (own or self._is_sendable(path)):
            self.unused.append(f"{named} is not sent as instructions: it is secret, not Markdown, or elsewhere.")
            return None
        try:
            if path.stat().st_size > DOCUMENT_BYTES:
                self.faults.append(f"{named} is not read: it is over the limit of {DOCUMENT_BYTES:,} bytes.")
                return None
            file = TextFile(path.read_bytes())
        except OSError as error:
            self.faults.append(f"{named} cannot be read: {error.strerror}.")
            return None
        except ValueError:
            self.faults.append(f"{named} is not read: it is not UTF-8 text. Save it as UTF-8.")
            return None
        if file.undecoded_line:
            self.faults.append(f"{not_utf8(str(named), file.undecoded_line)} Save it as UTF-8.")
        name = seen_from(self._root, path)
        heading = f"The user's own instructions from {path.name}" if own else f"Project instructions from {name}"
        return Instruction(path, heading, file.noted(path.name).replace("\r", "\n").strip())

    def _is_sendable(self, path: Path) -> bool:
        """A project's files are sent unasked, so a link or an import must not lead to just any file."""
        prose = path.suffix.lower() in (".md", ".mdc", ".markdown", ".rst") or path.name.lower().endswith("rules")
        shared = self._config.trusted and path.is_relative_to(real_path(self._claude))
        return (prose or path.stem.lower() == "readme") and (path.is_relative_to(self._root) or shared)

    def _rule(self, whole: Instruction) -> Instruction:
        try:
            document = Document.parse(whole.path, whole.text + "\n")
            patterns = tuple(filter(None, (one.strip(" '\"") for one in _COMMA.split(document.text("paths")))))
            for pattern in patterns:
                matcher(pattern)
        except (UsageError, ValueError) as error:
            self.faults.append(f"The rule {whole.path.name} applies to every file, as its `paths` are unclear: {error}")
            return whole
        heading = f"{whole.heading}, for {', '.join(patterns)}" if patterns else whole.heading
        return Instruction(whole.path, heading, document.body, patterns)


def _named(folder: Path, name: str) -> list[Path]:
    try:
        return [folder / one for one in sorted(os.listdir(folder)) if one.lower() == name.lower()]
    except OSError:
        return []


def _imports(text: str, folders: Iterable[Path]) -> Iterator[Path]:
    """Claude Code's `@path`, which does not count in code. A link's own folder is tried before its target's."""
    for name in _IMPORT.findall(_CODE.sub("", text)):
        paths = (folder / os.path.expanduser(name.replace("\\ ", " ")) for folder in folders)
        yield from [path for path in paths if os.path.isfile(path)][:1]


def _says_more(path: Path, sent: list[Instruction]) -> bool:
    """False for a link to what is sent, a copy of it, or a mere import."""
    if not os.path.isfile(path) or real_path(path) in [one.path for one in sent]:
        return False
    try:
        with path.open("rb") as file:
            text = TextFile(file.read(DOCUMENT_BYTES)).text.strip()
    except (OSError, ValueError):
        return True
    return text not in ("", "@AGENTS.md", *(one.text for one in sent))
