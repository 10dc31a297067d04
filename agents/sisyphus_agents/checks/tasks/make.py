"""Make."""

import re

from sisyphus_agents.checks.folder import Folder
from sisyphus_agents.checks.tasks.base import Task, TaskRunner

_RULE = re.compile(r"(?m)^([^\s:=#][^:=#\n]*)::?(?![:=])([^\n;#]*)(?:;(.*)|#.*)?((?:\n(?:\t.*|#.*|$))*)")
_VARIABLE = re.compile(r"(?m)^(\w+)\s*[?:]?=[ \t]*([^$#\n]*)$")


def tasks(folder: Folder, file: str) -> dict[str, Task]:
    text = folder.text(file).replace("\\\n", " ")
    values = {"MAKE": "make", "CC": "cc", "CXX": "c++"} | dict(_VARIABLE.findall(text))
    found: dict[str, Task] = {}
    for targets, needs, inline, recipe in _RULE.findall(text):
        recipe = re.sub(r"\$[({](\w+)[)}]", lambda one: values.get(one[1], one[0]), inline + recipe)
        lines = [line.strip(" \t@-") for line in recipe.split("\n")]
        for target in targets.split():
            task = found.setdefault(target, Task([], []))
            task.needs.extend(needs.split())
            task.recipe.extend(line for line in lines if line and not line.startswith("#"))
    return found


RUNNER = TaskRunner("make", ("GNUmakefile", "makefile", "Makefile"), tasks)
