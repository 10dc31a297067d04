"""Task."""

from sisyphus_agents.checks.folder import Folder
from sisyphus_agents.checks.tasks.base import Task, TaskRunner


def tasks(folder: Folder, file: str) -> dict[str, Task]:
    found = {}
    for name, about in folder.table(file, "tasks").items():
        about = about if isinstance(about, dict) else {"cmds": about}
        steps, needs = _listed(about.get("cmds") or about.get("cmd")), _listed(about.get("deps"))
        called = [str(one.get("task") if isinstance(one, dict) else one) for one in needs]
        called += [str(one["task"]) for one in steps if isinstance(one, dict) and "task" in one]
        commands = [one.get("cmd") if isinstance(one, dict) else one for one in steps]
        if not (about.get("internal") or about.get("requires") or about.get("watch")):
            found[str(name)] = Task(called, [line for one in commands if one for line in str(one).splitlines()])
    return found


def _listed(value: object) -> list[object]:
    return value if isinstance(value, list) else [value] if value else []


RUNNER = TaskRunner(
    "task",
    tuple(
        f"{name}{dist}.{end}" for dist in ("", ".dist") for name in ("Taskfile", "taskfile") for end in ("yml", "yaml")
    ),
    tasks,
)
