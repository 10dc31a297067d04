"""The Python that a folder's checks run in, and what is installed there."""

import os
import shlex
import shutil
import subprocess
from functools import cached_property
from pathlib import Path

from sisyphus_agents.checks.folder import Folder
from sisyphus_agents.project.files import content_of, decoded
from sisyphus_agents.project.python_environments import find_environment

_ASK_SYSTEM = "import importlib.util as u; print(*filter(u.find_spec, 'pytest mypy pyright ruff setuptools'.split()))"


class Environment:
    def __init__(self, folder: Folder) -> None:
        self.folder = folder

    @cached_property
    def venv(self) -> Path | None:
        return find_environment(self.folder.root, self.folder.path)

    @cached_property
    def manager(self) -> str:
        for program, run in (("uv", "uv run --frozen"), ("poetry", "poetry run")):
            if not self.venv and shutil.which(program) and self._lock(program):
                return run
        return ""

    @property
    def python(self) -> str:
        if self.venv and self.venv.is_relative_to(self.folder.root):
            return shlex.quote(os.path.relpath(self.venv / "bin/python", self.folder.path))
        if self.venv:
            return "python"  # commands have it first on their PATH
        return f"{self.manager} python" if self.manager else "python3"

    def has(self, module: str) -> bool:
        if self.venv:  # judged by its files: nothing of the project's runs before the gate has allowed it
            shares = "include-system-site-packages = true" in decoded(content_of(self.venv / "pyvenv.cfg"))
            return any(self.venv.glob(f"lib/*/site-packages/{module}")) or (
                shares and module in self.folder.top.once(_system_modules)
            )
        if self.manager:
            return f'name = "{module}"' in self._lock(self.manager.split()[0])
        return module in self.folder.top.once(_system_modules)

    def tool(self, name: str) -> str:
        """Return nothing where it is not installed. Only a linter can do without the project's packages."""
        if self.has(name):
            return f"{self.python} -m {name}"
        return name if shutil.which(name) and (name == "ruff" or self.python == "python3") else ""

    def imports_from(self, folder: Path) -> bool:
        links = self.venv.glob("lib/*/site-packages/*.pth") if self.venv else ()
        return bool(self.manager) or any(str(folder) in decoded(content_of(link)).split("\n") for link in links)

    def with_setuptools(self) -> str:
        """Return a command for this Python that has setuptools, if need be from the Python that the venv came from."""
        if not self.venv or self.has("setuptools"):
            return self.python
        interpreter = (self.venv / "bin/python").resolve()
        prefix = interpreter.parent.parent
        for place in (f"lib/{interpreter.name}/ensurepip/_bundled", "share/python-wheels"):
            for wheel in prefix.glob(f"{place}/setuptools-*.whl"):
                return f"PYTHONPATH={shlex.quote(str(wheel))} {self.python}"
        if any(prefix.glob("lib/python3*/*-packages/setuptools")):
            return shlex.quote(str(interpreter))
        return self.python  # the check then says what is missing

    def _lock(self, program: str) -> str:
        return next(filter(None, (folder.text(f"{program}.lock") for folder in self.folder.upwards())), "")


def _system_modules(top: Folder) -> list[str]:
    kept = {name: value for name, value in os.environ.items() if name.startswith(("PATH", "HOME", "PY"))}
    try:
        answer = subprocess.run(["python3", "-c", _ASK_SYSTEM], cwd="/", env=kept, capture_output=True, timeout=10)
    except (OSError, subprocess.TimeoutExpired):
        return []
    return decoded(answer.stdout).split()
