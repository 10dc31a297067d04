"""Task."""

from sisyphus_agents.checks.folder import Folder
from sisyphus_agents.checks.tasks.base import Task, TaskRunner


def tasks(folder: Folder, file: str) -> dict[str, Task]:
    found = {}
    for name, about in folder.table(file, "tasks").items():
        about = about if isinstance(about, dict) else {"cmds": about}
        if not (about.get("internal") or about.get("requires") or about.get("watch")):
            found[str(name)] = _task(_listed(about.get("cmds") or about.get("cmd")), _listed(about.get("deps")))
    return found


def _task(steps: list[object], needs: list[object]) -> Task:
    called = [str(need.get("task") if isinstance(need, dict) else need) for need in needs]
    called += [str(step["task"]) for step in steps if isinstance(step, dict) and "task" in step]
    commands = [step.get("cmd") if isinstance(step, dict) else step for step in steps]
    return Task(called, [line for command in commands if command for line in str(command).splitlines()])


def _listed(value: object) -> list[object]:
    return value if isinstance(value, list) else [value] if value else []


RUNNER = TaskRunner(
    "task",
    tuple(
        f"{name}{dist}.{end}" for dist in ("", ".dist") for name in ("Taskfile", "taskfile") for end in ("yml", "yaml")
    ),
    tasks,
)
