"""The files that the user's deny rules cover, as the sandbox and git need them."""

import fnmatch
import json
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from sisyphus_agents.config.paths import real_path
from sisyphus_agents.config.places import Places
from sisyphus_agents.project.generated import Generated, kind_of_name
from sisyphus_agents.workspace.files.globs import alternatives, matcher, parts_of
from sisyphus_agents.workspace.survey import Survey

MOST_HIDDEN = 500  # bubblewrap takes a limited number of arguments
# People deny these to save tokens, and their builds and tests must still read them.
_BUILDS_NEED = (Generated.ENVIRONMENT, Generated.CACHE, Generated.BUILD)
_LOCK_FILE = re.compile(r"go\.sum|.*[.-]lock(?:b|\.json|\.yaml)?")


def anchored(scope: str, root: Path, cwd: Path) -> tuple[list[Path], str]:
    """The folders that a rule's scope starts from, and its glob.

    As in a .gitignore, where `//` starts at the file system's root, `~/` at home and `/` at the project's.
    """
    starts = {"//": [Path("/")], "~/": [Path.home()], "/": [root], "./": [cwd, root]}
    start = next((one for one in starts if scope.startswith(one)), "")
    return starts.get(start, [cwd, root]), ("./" if start else "") + scope.removeprefix(start).rstrip("/")


def in_scope(scope: str, path: Path, root: Path, cwd: Path) -> bool:
    """As it is named or as it resolves, in any letter case."""
    folders, glob = anchored(scope.casefold(), root, cwd)
    matches = matcher(glob)
    for folder in folders:
        for view in (os.path.normpath, os.path.realpath):
            whole, base = Path(view(cwd / path).casefold()), view(folder).casefold()
            if whole.is_relative_to(base):
                inner = whole.relative_to(base)
                if any(matches(str(one)) for one in (inner, *inner.parents[:-1])):
                    return True
    return False


class DeniedFiles:
    def __init__(self, scopes: Sequence[str], places: Places, survey: Survey, added: Sequence[Path] = ()) -> None:
        self.scopes = [scope for scope in scopes if _is_sound(scope)]
        self._places, self._survey, self._added = places, survey, added

    def covers(self, path: Path, root: Path) -> bool:
        return any(in_scope(scope, path, root, self._cwd_in(root)) for scope in self.scopes)

    def find(self, root: Path, *, searching: bool) -> list[Path]:
        """Return the outermost files and folders that the rules cover. It blocks.

        Unless the command is `searching`, those that builds need are left out.
        """
        found = set()
        for top in {root, self._places.root, self._places.project, *self._added}:
            found |= self._matches_from(top)
        if not searching:
            found = {path for path in found if not _builds_need(path, root, self._places.root, *self._added)}
        found = {real_path(path) for path in found if os.path.exists(path)}
        return sorted(path for path in found if found.isdisjoint(path.parents))

    def _matches_from(self, top: Path) -> set[Path]:
        found: set[Path] = set()
        for folder, parts in self._globs(top):
            starts = {folder}
            if parts[0] == "**" and top.is_relative_to(folder):  # a search from far above may give up before `top`
                starts.add(top)
            for start in starts:
                found.update(map(Path, self._matches(str(start), parts)))
        return found

    def git_attributes(self, root: Path) -> list[str]:
        """Lines that keep git from showing what the files hold, or once held."""
        inside = [(folder, parts) for folder, parts in self._globs(root) if folder.is_relative_to(root)]
        globs = ["/".join(["", *folder.relative_to(root).parts, *parts]) for folder, parts in inside]
        globs = [re.sub(r"\[[^]]*\]|([A-Za-z])", _in_either_case, glob) for glob in globs]
        return [f"{json.dumps(glob + end, ensure_ascii=False)} -diff" for glob in globs for end in ("", "/**")]

    def _cwd_in(self, root: Path) -> Path:
        return root / self._places.cwd.relative_to(self._places.root)

    def _globs(self, root: Path) -> Iterator[tuple[Path, list[str]]]:
        for scope in self.scopes:
            folders, glob = anchored(scope, root, self._cwd_in(root))
            for parts in map(parts_of, alternatives(glob)):
                while parts[-1:] == ["**"]:
                    parts.pop()
                yield from ((folder, parts or ["*"]) for folder in dict.fromkeys(folders))

    def _matches(self, folder: str, parts: list[str]) -> Iterator[str]:
        if not parts:
            yield folder
            return
        if parts[0] == "**":
            while parts[0] == "**":
                parts = parts[1:]
            listings = [(one.folder, one.names) for one in self._survey.walk(Path(folder))]
        else:
            try:
                listings = [(folder, [*os.listdir(folder), *[".."] * (parts[0] == "..")])]
            except OSError:
                return
        fits = re.compile(f"{re.escape(parts[0])}\\Z|{fnmatch.translate(parts[0])}", re.IGNORECASE).match
        for inside, names in listings:
            for name in filter(fits, names):
                yield from self._matches(os.path.join(inside, name), parts[1:])


def _is_sound(scope: str) -> bool:
    """Say whether a scope's braces can be multiplied out. The hooks feature tells the user of one that cannot."""
    try:
        alternatives(scope)
    except ValueError:
        return False
    return True


def _in_either_case(found: re.Match[str]) -> str:
    return f"[{found[1].lower()}{found[1].upper()}]" if found[1] else found[0]


def _builds_need(path: Path, *roots: Path) -> bool:
    names = next((path.relative_to(root).parts for root in roots if path.is_relative_to(root)), ())
    return any(name == ".git" or kind_of_name(name) in _BUILDS_NEED or _LOCK_FILE.fullmatch(name) for name in names)
