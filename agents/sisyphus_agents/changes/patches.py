"""Turns logged edits into net changes, patches and line counts."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal

from sisyphus_agents.changes.objects import Conflict, Objects, git_mode
from sisyphus_agents.git.run import listed
from sisyphus_agents.protocol.events import BY_USER
from sisyphus_agents.protocol.files import Certainty, FileEdit, Pair, Version
from sisyphus_agents.protocol.records import Change
from sisyphus_agents.protocol.text import encodable
from sisyphus_agents.store.file_history import LoggedEdit

_DIFF = ("diff-tree", "-p", "--no-renames")


def by_path(edits: Iterable[FileEdit]) -> dict[str, list[FileEdit]]:
    grouped: dict[str, list[FileEdit]] = {}
    for edit in edits:
        grouped.setdefault(edit.path, []).append(edit)
    return dict(sorted(grouped.items()))


def in_order(logged: Iterable[LoggedEdit]) -> list[LoggedEdit]:
    """As they happened, which is not by turn: a revert joins an earlier one."""
    return sorted(logged, key=lambda one: one.index)


def is_agents(logged: LoggedEdit) -> bool:
    """Say whether an edit is an agent's, still stands, and is to a file that git does not ignore."""
    return not (logged.taken_back or logged.edit.ignored or logged.edit.by == BY_USER)


def agents_work(logged: Iterable[LoggedEdit]) -> dict[str, list[FileEdit]]:
    """By path, the edits that stand. What a check did counts only in files that an agent changed too."""
    grouped = by_path(standing.edit for standing in in_order(logged) if is_agents(standing))
    return {
        path: edits for path, edits in grouped.items() if any(edit.how != "check" for edit in edits) and runs(edits)
    }


def runs(edits: Sequence[FileEdit]) -> list[Pair]:
    """One file's edits, joined wherever nobody else came between. Those that cancel out are dropped."""
    joined: list[Pair] = []
    for edit in edits:
        before = joined.pop()[0] if joined and joined[-1][1] == edit.before else edit.before
        if before != edit.after:
            joined.append((before, edit.after))
    return joined


def take_back(objects: Objects, edits: Sequence[FileEdit], current: Version | None) -> Version | None:
    """A file as it would be without these edits. Raises Conflict."""
    for before, after in reversed(runs(edits)):
        current = objects.merge(after, current, before, adjoining=True)
    return current


def sides(objects: Objects, edits: Sequence[FileEdit], current: Version | None) -> Pair:
    """A file without and with these edits. Other people's lines are on both sides, unless they overlap."""
    try:
        return take_back(objects, edits, current), current
    except Conflict:
        return runs(edits)[0][0], current


def net_changes(objects: Objects, work: Mapping[str, Sequence[FileEdit]]) -> dict[str, Pair]:
    """These depend on the log alone, not on the files as they now stand."""
    pairs = {path: sides(objects, edits, runs(edits)[-1][1]) for path, edits in work.items()}
    return {path: pair for path, pair in pairs.items() if pair[0] != pair[1]}


def describe(edits: Sequence[FileEdit], pair: Pair, body: str) -> Change:
    last = next((edit for edit in reversed(edits) if edit.how in ("tool", "command")), edits[-1])
    kind: Literal["added", "modified", "deleted"] = "added" if not pair[0] else "modified" if pair[1] else "deleted"
    return Change(
        encodable(last.path), kind, last.by, last.how, body.count("\n+"), body.count("\n-"), _certainty(edits)
    )


def _certainty(edits: Sequence[FileEdit]) -> Certainty:
    if all(edit.is_unsure for edit in edits):
        return "unsure"
    return "timing" if any(edit.is_by_timing for edit in edits) else "seen"


def hunks(objects: Objects, pairs: Sequence[Pair]) -> list[str]:
    """The body of each pair's unified diff."""
    bodies = [""] * len(pairs)
    if pairs and shutil.which("git"):
        olds = {str(number): old.blob for number, (old, _) in enumerate(pairs) if old}
        news = {str(number): new.blob for number, (_, new) in enumerate(pairs) if new}
        output = objects.git(*_DIFF, objects.put_flat_tree(olds), objects.put_flat_tree(news))
        parts = re.split(r"(?m)^diff --git a/(\d+) .*\n", output.decode(errors="replace"))
        for number, section in zip(parts[1::2], parts[2::2], strict=True):
            if start := re.search(r"(?m)^(@@|Binary)", section):
                bodies[int(number)] = section[start.start() :] if start[1] == "@@" else "Binary files differ\n"
    return bodies


def readable_diff(path: str, pair: Pair, body: str) -> str:
    name, (old, new) = encodable(path), pair
    modes = f"old mode {old.mode:o}\nnew mode {new.mode:o}\n" if old and new and old.mode != new.mode else ""
    left, right = f"a/{name}" if old else os.devnull, f"b/{name}" if new else os.devnull
    return f"diff --git a/{name} b/{name}\n{modes}--- {left}\n+++ {right}\n{body}"


def patch(objects: Objects, pairs: Mapping[str, Pair]) -> bytes:
    """For `git apply`, which can reach nothing outside the workspace or inside .git."""
    inside = {path: pair for path, pair in pairs.items() if is_inside(path)}
    return objects.git(*_DIFF, "--binary", *trees(objects, inside)) if inside else b""


def is_inside(path: str) -> bool:
    return not os.path.isabs(path) and ".git" not in path.split("/")


def trees(objects: Objects, pairs: Mapping[str, Pair]) -> list[str]:
    """The old and the new side, in four runs of git for any number of files."""
    made = []
    with tempfile.TemporaryDirectory(dir=objects.home) as folder:
        for side in (0, 1):
            versions = sorted((path, version) for path, pair in pairs.items() if (version := pair[side]))
            rows = listed(f"{git_mode(version.mode):o} {version.blob}\t{path}" for path, version in versions)
            index = f"{folder}/{side}"
            update = ("-c", "core.protectNTFS=false", "update-index", "-z", "--replace", "--index-info")
            objects.git(*update, feed=rows, GIT_INDEX_FILE=index)
            made.append(objects.git("write-tree", GIT_INDEX_FILE=index).decode().strip())
    return made
