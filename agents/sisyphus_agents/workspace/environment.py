"""The variables that a project's people have in their shell when they work in it."""

import os
from collections.abc import Mapping
from pathlib import Path


class ProjectEnvironment:
    def variables(self, root: Path, cwd: Path, env: dict[str, str]) -> dict[str, str]:
        folders = (folder for folder in (cwd, *cwd.parents) if folder.is_relative_to(root))
        programs = (folder / name / "bin" for folder in folders for name in (".venv", "venv", "env"))
        found = next((place for place in programs if os.path.exists(place / "python")), None)
        return with_extra(env, {"PATH": str(found)} if found else {})


def with_extra(env: dict[str, str], extra: Mapping[str, str]) -> dict[str, str]:
    """An extra PATH goes before the one that is there."""
    path = os.pathsep.join(filter(None, [extra.get("PATH"), env.get("PATH", os.defpath)]))
    return {**env, **extra, "PATH": path}
