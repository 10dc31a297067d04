"""just."""

import re

from sisyphus_agents.checks.folder import Folder
from sisyphus_agents.checks.tasks.base import Task, TaskRunner

# Each parameter has a default, or takes any number of values.
_RECIPE = re.compile(
    r"""(?m)^@?([\w-]+)(?: +(?:\*\$?[\w-]+|[+*]?\$?[\w-]+=(?:"[^"\n]*"|'[^'\n]*'|\w+)))*"""
    r""" *:(?!=)(.*)((?:\n(?:[ \t].*|$))*)"""
)


def tasks(folder: Folder, file: str) -> dict[str, Task]:
    found = {}
    for name, needs, body in _RECIPE.findall(folder.text(file).replace("\\\n", " ")):
        lines = [line.strip(" \t@-") for line in body.split("\n")]
        found[name] = Task(re.findall(r"[\w-]+", needs), [one for one in lines if one and not one.startswith("#")])
    return found


RUNNER = TaskRunner("just", ("justfile", "Justfile", ".justfile"), tasks)
