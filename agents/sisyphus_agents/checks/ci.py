"""The commands of a project's CI workflows, which say how its own people check it."""

import os
import re
from collections.abc import Iterator
from typing import Any

from sisyphus_agents.checks.folder import Folder

_PLAIN_TEST = re.compile(r"(?!(echo|cd|cp|rm|mv|cat|ls|mkdir|chmod|test)\b)[\w./=\s:-]+")
_NAMES_TESTS = re.compile(r"(?i)(?<![a-z])(tests?|runtests|bats|prove|busted|shellspec)(?![a-z])")


def lines(folder: Folder) -> list[str]:
    """Return the simple commands that run in this folder."""
    own = folder.top.once(_scripts_by_folder).get(folder, ())
    parts = (part.strip() for script in own for part in re.split(r"\n|&&", script.replace("\\\n", " ")))
    return list(dict.fromkeys(part for part in parts if part and not part.startswith("#")))


def _scripts_by_folder(top: Folder) -> dict[Folder, list[str]]:
    files = [os.path.relpath(path, top.path) for path in sorted(top.path.glob(".github/workflows/*.y*ml"))]
    scripts = [script for file in files if file.endswith(("yml", "yaml")) for script in _of_github(top.table(file))]
    scripts += [("", line) for job in top.table(".gitlab-ci.yml").values() for line in _list(_at(job, "script"))]
    by_folder: dict[Folder, list[str]] = {}
    for place, script in scripts:
        if isinstance(script, str):
            by_folder.setdefault(top.at(str(place)), []).append(script)
    return by_folder


def test_commands(folder: Folder) -> list[str]:
    """Those that plainly run tests, for a project that no runner knows."""
    return [line for line in lines(folder) if _PLAIN_TEST.fullmatch(line) and _NAMES_TESTS.search(line)]


def _of_github(workflow: dict[str, Any]) -> Iterator[tuple[object, object]]:
    jobs = workflow.get("jobs")
    for job in jobs.values() if isinstance(jobs, dict) else ():
        usual = next(filter(None, (_at(one, "defaults", "run", "working-directory") for one in (job, workflow))), "")
        for step in _list(_at(job, "steps")):
            yield _at(step, "working-directory") or usual, _at(step, "run")


def _at(value: object, *keys: str) -> object:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _list(value: object) -> list[object]:
    return value if isinstance(value, list) else [value]
