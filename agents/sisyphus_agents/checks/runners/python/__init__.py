"""Python: its checks, run in the project's own environment, and what pytest and unittest report."""

import os
import re
import shlex

from sisyphus_agents.checks.folder import Commands, Folder
from sisyphus_agents.checks.kinds import CheckKind
from sisyphus_agents.checks.packages import Package
from sisyphus_agents.checks.report import Probe, Report, json_lines
from sisyphus_agents.checks.runners.base import Runner
from sisyphus_agents.checks.runners.python.environment import Environment
from sisyphus_agents.checks.runners.python.layout import MANIFESTS, import_packages, is_project, source_root
from sisyphus_agents.checks.runners.python.suite import tests_command
from sisyphus_agents.project.files import files_under

_EXTENSION_SOURCES = (".c", ".cc", ".cpp", ".h", ".hpp", ".pyx", ".pxd")


def checks(folder: Folder) -> Commands:
    if not is_project(folder):
        return {}
    environment = folder.once(Environment)
    found: Commands = {}
    for kind, names in _configured_tools(folder).items():
        if name := next(filter(environment.tool, names), ""):
            found[kind] = " ".join([environment.tool(name), *_arguments(name, folder)])
    if _has_stale_extension(folder):
        found["build"] = f"{environment.with_setuptools()} setup.py -q build_ext --inplace"
    if tests := tests_command(folder, environment):
        found["tests"] = tests
    return found


def missing_tools(folder: Folder) -> dict[CheckKind, str]:
    environment = folder.once(Environment)
    configured = _configured_tools(folder)
    return {kind: names[0] for kind, names in configured.items() if names and not any(map(environment.tool, names))}


def _configured_tools(folder: Folder) -> dict[CheckKind, list[str]]:
    """Of those of one kind, the first that is installed is run."""
    tables = folder.table("pyproject.toml", "tool")
    has_own_file = {
        "ruff": folder.has("ruff.toml", ".ruff.toml"),
        "mypy": "[mypy]" in _mypy_files(folder),
        "pyright": folder.has("pyrightconfig.json"),
    }
    names = [name for name, has_file in has_own_file.items() if has_file or name in tables]
    return {"lint": [name for name in names if name == "ruff"], "types": [name for name in names if name != "ruff"]}


def _arguments(tool: str, folder: Folder) -> list[str]:
    if tool == "ruff":
        return ["check", "--no-fix", "."] if _ruff_fixes(folder) else ["check", "."]
    return _mypy_targets(folder) if tool == "mypy" else []


def _ruff_fixes(folder: Folder) -> bool:
    tables = (folder.table("pyproject.toml", "tool", "ruff"), folder.table("ruff.toml"), folder.table(".ruff.toml"))
    return any(table.get("fix") for table in tables)


def _mypy_files(folder: Folder) -> str:
    return "\n".join(map(folder.text, ("mypy.ini", ".mypy.ini", "setup.cfg")))


def _mypy_targets(folder: Folder) -> list[str]:
    section = _mypy_files(folder).partition("[mypy]")[2].split("\n[")[0]
    keys = {*folder.table("pyproject.toml", "tool", "mypy"), *re.findall(r"(?m)^\w+", section)}
    if keys & {"files", "packages", "modules"}:
        return []
    if sources := source_root(folder):
        return [sources]
    own = [name for name in import_packages(folder) if name.isidentifier() and name not in ("tests", "test", "docs")]
    return list(map(shlex.quote, own)) or ["."]


def _has_stale_extension(folder: Folder) -> bool:
    """Tests would load the compiled file of before the change."""
    if not re.search(r"Extension\(|cythonize\(", folder.text("setup.py")):
        return False
    if not any(path.endswith(_EXTENSION_SOURCES) for path in folder.changed):
        return False
    return any(path.endswith(".so") and not path.startswith("build/") for path in files_under(folder.path))


def packages(top: Folder) -> list[Package]:
    """Return those that take a neighbour from the repository, through uv's workspace or by its path."""
    found = []
    for folder in dict.fromkeys([top, *top.below(["**"], "pyproject.toml")]):
        about = folder.table("pyproject.toml", "tool", "poetry") | folder.table("pyproject.toml", "project")
        needs = re.findall(r"(?m)^\s*([\w.-]+)\s*=\s*\{[^}]*\b(?:workspace|path)\s*=", folder.text("pyproject.toml"))
        if "workspace" in top.table("pyproject.toml", "tool", "uv"):  # the top's sources hold for all
            needs += re.findall(r"'([\w.-]+)", f"{about.get('dependencies')} {about.get('optional-dependencies')}")
        found.append(Package(folder, _canonical(about.get("name")), set(map(_canonical, needs))))
    return found


def _canonical(name: object) -> str:
    return re.sub(r"[-_.]+", "-", str(name)).lower()


def prepare(probe: Probe) -> dict[str, str]:
    probe.script("python_probe.py", "sitecustomize.py")
    probe.scripts("sisyphus_*.py")
    return {"PYTHONPATH": os.pathsep.join(filter(None, [str(probe.setup), os.environ.get("PYTHONPATH")]))}


def read(probe: Probe, report: Report) -> None:
    if probe.files("tests-python-*.jsonl"):
        report.measured.add("python")
        report.reaching = set()
    for path in probe.files("lines.jsonl"):
        for mark in json_lines(path):
            report.lines.setdefault(mark["path"], set()).add(mark["line"])
            if report.reaching is not None and mark["line"]:
                report.reaching.add(mark["test"])


RUNNER = Runner(
    language="python",
    files=r"\.pyi?$|(^|/)(pyproject\.toml|setup\.cfg|requirements[^/]*\.txt)$",
    manifests=(*MANIFESTS, "conftest.py"),
    test_command=r"\b(pytest|py\.test|unittest)\b|manage\.py test",
    checks=checks,
    missing_tools=missing_tools,
    prepare=prepare,
    read=read,
    packages=packages,
)
