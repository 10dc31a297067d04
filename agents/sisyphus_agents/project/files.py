"""A bounded look at a project's files, and what their names say about them."""

import os
import re
from collections import deque
from collections.abc import Iterator
from pathlib import Path

from sisyphus_agents.project.generated import FOREIGN

MOST_FILES = 100_000
_TEST = re.compile(
    r"^testing/|(^|/)(tests?|__tests__|__snapshots__|__mocks__|testdata|specs?|e2e)/"
    r"|(^|/)(test_[^/]*|tests?\.\w+|conftest\.py)$"
    r"|[._-](test|spec|test-d)\.\w+$|Tests?\.\w+$|\.\w*Tests?/|\.snap$"
)

_PROSE = re.compile(r"\.(md|markdown|rst|adoc)$", re.I)
_NOTICE = re.compile(
    r"(^|/)(readme|licen[cs]e|copying|notice|notes|authors|changelog|changes|todo|contributing|agents|claude)"
    r"(\.(md|rst|txt))?$|(^|/)docs?/.*\.(txt|png|jpe?g|gif|svg|webp|pdf)$",
    re.I,
)
_BESIDE_THE_PRODUCT = re.compile(
    r"(^|/)(\.[^/]+|docs?|documentation|examples?|samples?|demos?|bench(es|marks?)?|fuzz|changelog\.d|newsfragments)/",
    re.I,
)
_METADATA = re.compile(
    r"(^|/)(\.[^/]*|[^/]*[.-]lock(\.\w+)?|go\.(sum|mod)|pyproject\.toml|package\.json|cargo\.toml|composer\.json"
    r"|gemfile|[^/]*\.gemspec|(requirements|constraints)[^/]*\.(txt|in)|requirements/[^/]*\.(txt|in)|manifest\.in"
    r"|bench(marks?)?\.(py|[cm]?[jt]s|rb|sh)"
    r"|py\.typed|noxfile\.py|[^/]*\.(config|bench)\.[cm]?[jt]s|mkdocs\.yml|citation\.cff|codecov\.ya?ml|codeowners"
    r"|(history|news|changes|release|security)(\.txt)?)$|^(setup|tasks)\.py$",
    re.I,
)


def files_under(folder: Path) -> Iterator[str]:
    """Relative paths, the shallowest first, without hidden folders, installed packages and build output."""
    todo, left = deque([""]), MOST_FILES
    while todo and left > 0:
        here = todo.popleft()
        _, folders, names = next(os.walk(folder / here), ("", [], []))
        if "pyvenv.cfg" in names:
            continue
        yield from (here + name for name in sorted(names))
        left -= len(names) + len(folders)
        todo += [
            f"{here}{name}/"
            for name in sorted(folders)
            if name not in FOREIGN and not name.startswith(".") and not os.path.islink(folder / here / name)
        ]


def is_test(path: str) -> bool:
    return bool(_TEST.search(path))


def is_documentation(path: str) -> bool:
    """Markdown among tests or sources may well be a fixture or a template."""
    in_code = re.search(r"(^|/)(src|tests?|fixtures|testdata|templates)/", path) and not path.startswith("docs/")
    return bool(_NOTICE.search(path) or (_PROSE.search(path) and not in_code))


def is_project_metadata(path: str) -> bool:
    """Say whether a file is about the project and no part of its product, as a manifest or an example is."""
    outside_sources = re.split(r"(?:^|(?<=/))src/", path)[0]  # a Java package may well be called `example`
    return bool(_METADATA.search(path) or _BESIDE_THE_PRODUCT.search(outside_sources))


def decoded(data: bytes | None) -> str:
    return (data or b"").decode("utf-8-sig", "replace").replace("\r\n", "\n")


def whole_file(path: Path) -> bytes | None:
    """None where there is no such file. Raises OSError, since a manifest that cannot be read is not a missing one."""
    return path.read_bytes() if path.is_file() else None


def content_of(path: Path, most: int = 2_000_000) -> bytes | None:
    """None for anything but a regular file that can be read."""
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):
        return None
    with path.open("rb") as file:
        return file.read(most)
