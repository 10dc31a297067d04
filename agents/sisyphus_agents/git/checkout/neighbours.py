"""Links the folders beside a project beside its copy, so that a committed `../lib` leads where it did."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

_MANIFEST = re.compile(
    r"package\.json|[jt]sconfig.*\.json|deno\.jsonc?|pnpm-workspace\.yaml|composer\.json|Cargo\.toml|go\.(mod|work)"
    r"|pyproject\.toml|Pipfile|requirements.*\.(txt|in)|tox\.ini|pytest\.ini|setup\.cfg|Gemfile|mix\.exs|pubspec\.yaml"
    r"|Package\.swift|pom\.xml|settings\.gradle(\.kts)?|CMakeLists\.txt|(GNUm|M)akefile|.*\.[cf]sproj"
)
_UPWARD_PATH = re.compile(r"(?<![\w./])(?:\./)?(?:\.\./)+[\w@][\w.@+-]*")


def link_neighbours(origin: Path, root: Path, files: Iterable[str]) -> None:
    """Link each neighbour that a link or a manifest among the copy's files names. The folder above `root` is ours."""
    for name in {name for path in files for name in _neighbours_named(root, path)}:
        neighbour = origin.parent / name
        link = root.parent / name
        if os.path.exists(neighbour) and not os.path.lexists(link):
            link.symlink_to(root.name if neighbour.resolve() == origin else neighbour.resolve())


def _neighbours_named(root: Path, path: str) -> Iterator[str]:
    for reference in _references(f"{root}/{path}"):
        parts = os.path.normpath(os.path.join(os.path.dirname(path), reference)).split("/")
        if len(parts) > 1 and parts[0] == ".." and parts[1] != "..":
            yield parts[1]


def _references(file: str) -> list[str]:
    with suppress(OSError):  # a sparse checkout lacks it
        if os.path.islink(file):
            return [os.readlink(file)]
        if _MANIFEST.fullmatch(os.path.basename(file)):
            return _UPWARD_PATH.findall(os.fsdecode(Path(file).read_bytes()))
    return []
