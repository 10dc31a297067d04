"""The variables that a project's people have in their shell when they work in it."""

import os
from collections.abc import Mapping
from pathlib import Path

from sisyphus_agents.project.generated import is_venv
from sisyphus_agents.project.python_environments import find_environment
from sisyphus_agents.workspace.tool_versions import pinned_programs


def project_variables(root: Path, cwd: Path, env: dict[str, str]) -> dict[str, str]:
    """As if its Python environment were activated, and its version manager had switched to it."""
    venv, extra = find_environment(root, cwd), {}
    if venv and is_venv(venv):
        extra["VIRTUAL_ENV"] = str(venv)
    programs = [*([venv / "bin"] if venv else []), *pinned_programs(root, cwd)]
    return with_extra(env, extra | {"PATH": os.pathsep.join(map(str, programs))})


def project_path(root: Path, cwd: Path) -> str:
    return project_variables(root, cwd, {"PATH": os.environ.get("PATH", os.defpath)})["PATH"]


def with_extra(env: dict[str, str], extra: Mapping[str, str]) -> dict[str, str]:
    """An extra PATH goes before the one that is there."""
    path = os.pathsep.join(filter(None, [extra.get("PATH"), env.get("PATH", os.defpath)]))
    return {**env, **extra, "PATH": path}
