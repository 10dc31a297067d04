"""Finds the `path:line` references in an answer that lead nowhere."""

import functools
import os
import re
from collections.abc import Callable
from pathlib import Path

from sisyphus_agents import languages
from sisyphus_agents.project.files import MOST_FILES, content_of, files_under
from sisyphus_agents.proof.project_text import OTHER_CODE
from sisyphus_agents.protocol.limits import FILE_BYTES

_FENCED = re.compile(r"(?ms)^[ \t]*(```|~~~).*?^[ \t]*\1")  # holds output and examples, not claims
_URL = re.compile(r"://\S+")
_CITATION = re.compile(
    r"(?<![\w./~@+$\[\]()-])([\w./~@+$\[\]()-]{1,500}+):(\d{1,9})(?:[-–](\d{1,9}))?(?![0-9A-Za-z]|\.\d)"
)
# Without one of these, a name that is no file may be a host, an image's tag or a setting.
_SUFFIXES = {
    *re.findall(r"\S+", ".c .css .scss .html .json .yaml .yml .toml .ini .cfg .md .rst .txt .sh .sql"),
}
_SUFFIXES |= {".xml", ".lua", ".ex", ".exs", ".hs", ".zig", ".proto", ".tf", ".csv", ".mk", ".tcss"}
_MOST = 200


def bad_citations(text: str, cwd: Path, root: Path) -> tuple[str, ...]:
    """Each as it was written, once. A path may start from `cwd`, from the root, or anywhere deeper."""
    files = functools.cache(lambda: list(files_under(root)))
    length = functools.cache(_length)
    bad = []
    for found in list(_CITATION.finditer(_URL.sub(" ", _FENCED.sub("", text))))[:_MOST]:
        # The name may follow a bracket, or words of a script that has no spaces.
        starts = [0, *(one.end() for one in re.finditer(r"[(\[]|[^\x00-\x7f]|\.{3}/", found[1]))]
        names = [name for start in starts if (name := found[1][start:])]
        paths = _candidates(names, cwd, root, files)
        line = int(found[2])
        if paths:
            wrong = not any(0 < line <= length(path) and int(found[3] or 0) <= length(path) + 1 for path in paths)
        else:
            wrong = _names_a_file(found[1]) and len(files()) < MOST_FILES // 2
        if wrong:
            bad.append(found[0].rpartition("](")[2].lstrip("(["))
    return tuple(dict.fromkeys(bad))


def _names_a_file(name: str) -> bool:
    return bool(os.path.splitext(name)[1] in _SUFFIXES or languages.language_of(name) or OTHER_CODE.search(name))


def _candidates(names: list[str], cwd: Path, root: Path, files: Callable[[], list[str]]) -> list[Path]:
    """Return the files that the first fitting name could mean, also those deeper in the project."""
    for name in names:
        direct = [path for base in (cwd, root) if os.path.isfile(path := base / os.path.expanduser(name))]
        if direct and ("/" in name or "." not in name):
            return direct
        endings = (f"/{name.removeprefix('./')}", f" {name}")
        if deeper := [root / path for path in files() if path.endswith(endings)] if "." in name else []:
            return direct + deeper[:_MOST]
        if direct:
            return direct
    return []


def _length(path: Path) -> int:
    data = content_of(path, FILE_BYTES)
    if data is None or len(data) == FILE_BYTES:
        return 10**9  # unknown, so no line is called wrong
    return data.count(b"\n") + (not data.endswith(b"\n"))
