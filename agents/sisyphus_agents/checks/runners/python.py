"""Python: its checks, run in the project's own environment, and what pytest and unittest report."""

import os
import re
import shlex
import shutil
import subprocess
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path

from sisyphus_agents.checks import ci
from sisyphus_agents.checks.folder import Commands, Folder
from sisyphus_agents.checks.report import Probe, Report, json_lines
from sisyphus_agents.checks.runners.base import Ecosystem, Package
from sisyphus_agents.project.files import content_of, decoded, files_under
from sisyphus_agents.project.python_environments import find_environment

FILES = r"\.pyi?$|(^|/)(pyproject\.toml|setup\.cfg|requirements[^/]*\.txt)$"
MANIFESTS = ("pyproject.toml", "setup.py", "setup.cfg", "tox.ini", "pytest.ini", "pytest.toml", "manage.py")
_PYTEST_FILE = re.compile(r"(^|/)(test_[^/]*|[^/]*_test)\.py$")
_ANY_TEST_FILE = re.compile(rf"{_PYTEST_FILE.pattern}|(^|/)tests?\.py$|(^|/)tests?/test[^/]*\.py$")
_PYTEST_RUN = re.compile(r"(?:^|\s)(?:pytest|py\.test)(\s[^|&;]*|$)")
_VALUE = r"""[= ]+(?:"[^"$\\]*"|'[^']*'|[\w./:-]+)(?!\S)"""
_CHOICE = re.compile(rf"(?<!\S)(?:(?:-m|--ignore|--deselect){_VALUE}|--doctest-modules)")
_WITH_VALUE = re.compile(rf"(?<!\S)(?:-[mkcop]|--(?:ignore|deselect|cov|cov-config|rootdir|basetemp)){_VALUE}")
_TOX_FOLDER = re.compile(r"\{(toxinidir|tox_root|env_?site_?packages_?dir)\}/")
_PROBE = "import importlib.util as u; print(*filter(u.find_spec, ('pytest', 'mypy', 'pyright', 'ruff')))"


@dataclass(frozen=True)
class _Environment:
    folder: Folder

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
            return any(self.venv.glob(f"lib/*/site-packages/{module}")) or (shares and module in self._system_modules)
        if self.manager:
            return f'name = "{module}"' in self._lock(self.manager.split()[0])
        return module in self._system_modules

    def tool(self, name: str) -> str:
        """Empty where it is not installed. Only a linter can do without the project's packages."""
        if self.has(name):
            return f"{self.python} -m {name}"
        return name if shutil.which(name) and (name == "ruff" or self.python == "python3") else ""

    def imports_from(self, folder: Path) -> bool:
        links = self.venv.glob("lib/*/site-packages/*.pth") if self.venv else ()
        return bool(self.manager) or any(str(folder) in decoded(content_of(link)).split("\n") for link in links)

    def _lock(self, program: str) -> str:
        return next(filter(None, (one.text(f"{program}.lock") for one in self.folder.upwards())), "")

    @cached_property
    def _system_modules(self) -> list[str]:
        kept = {name: value for name, value in os.environ.items() if name.startswith(("PATH", "HOME", "PY"))}
        try:
            probe = subprocess.run(["python3", "-c", _PROBE], cwd="/", env=kept, capture_output=True, timeout=10)
        except (OSError, subprocess.TimeoutExpired):
            return []
        return decoded(probe.stdout).split()


def checks(folder: Folder) -> Commands:
    if not (folder.has(*MANIFESTS) or _stands_in_for_a_manifest(folder)):
        return {}
    environment = _Environment(folder)
    tools = folder.table("pyproject.toml", "tool")
    found: Commands = {}
    if ("ruff" in tools or folder.has("ruff.toml", ".ruff.toml")) and (ruff := environment.tool("ruff")):
        found["lint"] = f"{ruff} check{' --no-fix' if _ruff_fixes(folder) else ''} ."
    if types := _types(folder, environment):
        found["types"] = types
    if _has_stale_extension(folder) and environment.has("setuptools"):
        found["build"] = f"{environment.python} setup.py -q build_ext --inplace"
    if tests := _tests(folder, environment):
        found["tests"] = tests
    return found


def _has_stale_extension(folder: Folder) -> bool:
    """Tests would load the compiled file of before the change."""
    changes_source = any(re.search(r"\.(c|cc|cpp|h|hpp|pyx|pxd)$", path) for path in folder.changed)
    if not (changes_source and re.search(r"Extension\(|cythonize\(", folder.text("setup.py"))):
        return False
    return any(path.endswith(".so") and not path.startswith("build/") for path in files_under(folder.path))


def packages(folder: Folder) -> list[Package]:
    """Those that take a neighbour from the repository, through uv's workspace or by its path."""
    top, found = folder.at(""), []
    for one in dict.fromkeys([top, *top.below(["**"], "pyproject.toml")]):
        about = one.table("pyproject.toml", "tool", "poetry") | one.table("pyproject.toml", "project")
        lines = one.text("pyproject.toml")
        needs = re.findall(r"(?m)^\s*([\w.-]+)\s*=\s*\{[^}]*\b(?:workspace|path)\s*=", lines)
        if "workspace" in top.table("pyproject.toml", "tool", "uv"):  # the top's sources hold for all
            needs += re.findall(r"'([\w.-]+)", f"{about.get('dependencies')} {about.get('optional-dependencies')}")
        found.append(Package(one, _canonical(about.get("name")), set(map(_canonical, needs))))
    return found


def _canonical(name: object) -> str:
    return re.sub(r"[-_.]+", "-", str(name)).lower()


def _stands_in_for_a_manifest(folder: Folder) -> bool:
    """With no manifest above, a project is the outermost folder that has tests, and that is no package."""

    def has_tests(one: Folder) -> bool:
        places = ["", "tests/", "test/", "tests/*/", *(f"{init.parent.name}/tests/" for init in _packages(one.path))]
        names = (f"{place}{file.name}" for place in places for file in one.path.glob(f"{place}*test*.py"))
        return one.has("conftest.py") or any(map(_ANY_TEST_FILE.search, names))

    if folder.name and folder.has("__init__.py"):
        return False
    above = folder.upwards()[1:]
    return has_tests(folder) and not any(one.has(*MANIFESTS) or has_tests(one) for one in above)


def _packages(folder: Path) -> list[Path]:
    return sorted(folder.glob("*/__init__.py"))


def _ruff_fixes(folder: Folder) -> bool:
    tables = (folder.table("pyproject.toml", "tool", "ruff"), folder.table("ruff.toml"), folder.table(".ruff.toml"))
    return any(table.get("fix") for table in tables)


def _types(folder: Folder, environment: _Environment) -> str:
    tools = folder.table("pyproject.toml", "tool")
    ini = "\n".join(map(folder.text, ("mypy.ini", ".mypy.ini", "setup.cfg"))).partition("[mypy]")
    if ("mypy" in tools or ini[1]) and (mypy := environment.tool("mypy")):
        keys = {*folder.table("pyproject.toml", "tool", "mypy"), *re.findall(r"(?m)^\w+", ini[2].split("\n[")[0])}
        if keys & {"files", "packages", "modules"}:
            return mypy
        packages = [init.parent.name for init in _packages(folder.path)]
        targets = [_source_root(folder)] if _source_root(folder) else [one for one in packages if one.isidentifier()]
        return f"{mypy} {shlex.join([one for one in targets if one not in ('tests', 'test', 'docs')] or ['.'])}"
    if ("pyright" in tools or folder.has("pyrightconfig.json")) and (pyright := environment.tool("pyright")):
        return pyright
    return ""


def _source_root(folder: Folder) -> str:
    for name in ("src", "lib"):
        place = folder.path / name
        if not folder.has(f"{name}/__init__.py") and any(any(place.glob(f"{'*/' * n}*.py")) for n in range(3)):
            return name
    return ""


def _tests(folder: Folder, environment: _Environment) -> str:
    files = list(islice(filter(_ANY_TEST_FILE.search, files_under(folder.path)), 40))
    configured = (
        "pytest" in folder.table("pyproject.toml", "tool")
        or folder.has("pytest.ini", "pytest.toml", "conftest.py", "tests/conftest.py")
        or "pytest]" in folder.text("tox.ini") + folder.text("setup.cfg")
    )
    if not (files or configured):
        return ""
    sources = [decoded(content_of(folder.path / file)) for file in files]
    needs_pytest = configured or any(
        re.search(r"(?m)^(import pytest|from pytest|def test_\w+\(\))", s) for s in sources
    )
    source_root = _source_root(folder)
    paths = [source_root] if source_root and not environment.imports_from(folder.path / source_root) else []
    # Without -B, an edit that keeps a file's size, made within a second of a run, would meet stale bytecode.
    python = f"{environment.python} -B"
    pytest = environment.tool("pytest")
    collected = any(map(_PYTEST_FILE.search, files))
    if folder.has("manage.py") and not needs_pytest:
        command = f"{python} manage.py test --noinput"
    elif not needs_pytest and any("unittest" in source for source in sources) and not (pytest and collected):
        command = f"{python} -m unittest{_discovery(folder, files[0])}"
    else:
        stated = _stated_arguments(folder) or ([] if collected or configured else files)
        named = f" {shlex.join(stated)}" if stated else ""
        command = f"{'pytest' if pytest == 'pytest' else f'{python} -m pytest'} -q{named}"
        paths += ["."] if pytest == "pytest" else []
    return f"PYTHONPATH={':'.join(paths)} {command}" if paths else command


def _stated_arguments(folder: Folder) -> list[str]:
    """Which tests the project's own runs of pytest choose. Where they differ, what any of them runs."""
    tox = re.search(r"(?ms)^\[testenv\]$(.*?)(?=^\[|\Z)", folder.text("tox.ini"))
    commands = re.search(r"(?ms)^commands\s*=(.*?)(?=^\S|\Z)", tox[1]) if tox else None
    lines = [*ci.lines(folder), *(commands[1].replace("\\\n", " ").splitlines() if commands else ())]
    runs = [found[1] for line in lines if "install" not in line if (found := _PYTEST_RUN.search(line))]
    runs = [re.sub(r"\{posargs:?([^}]*)\}", r"\1", _TOX_FOLDER.sub("", run)) for run in runs]
    choices = [_CHOICE.findall(run) for run in runs]
    shared = [choice for choice in (choices[0] if runs else ()) if all(choice in own for own in choices)]
    words = [re.findall(r"(?<!\S)\w[\w./-]*(?!\S)", _WITH_VALUE.sub("", run)) for run in runs]
    paths = [[word for word in own if os.path.exists(folder.path / word)] for own in words]
    # A path that is made at run time could be any.
    are_known = all(paths) and not any(re.search(r"(?<!\S)[{$]\S*/", run) for run in runs)
    chosen = list(dict.fromkeys(path for own in paths for path in own)) if are_known else []
    shared = [choice for choice in shared if are_known or not any(paths) or choice != "--doctest-modules"]
    return [*(word for choice in shared for word in shlex.split(choice)), *chosen]


def _discovery(folder: Folder, first: str) -> str:
    """unittest looks only into packages, and only for one pattern of names."""
    top = first.split("/")[0] if "/" in first else ""
    options = ["-s", top] if top and not folder.has(f"{top}/__init__.py") else []
    if top and not folder.has(os.path.join(os.path.dirname(first), "__init__.py")):
        options = ["-s", os.path.dirname(first)]
    options += ["-p", "*_test.py"] if first.endswith("_test.py") else []
    return f" discover {shlex.join(options)}" if options else ""


def prepare(probe: Probe) -> dict[str, str]:
    probe.script("python_probe.py", "sitecustomize.py")
    # As an entry point, the plugin is asked for only where it can be imported.
    (about := probe.setup / "sisyphus_probe-0.dist-info").mkdir()
    (about / "METADATA").write_text("Metadata-Version: 2.1\nName: sisyphus-probe\nVersion: 0\n")
    (about / "entry_points.txt").write_text("[pytest11]\nsisyphus = sitecustomize\n")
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


ECOSYSTEM = Ecosystem(
    "python",
    FILES,
    (*MANIFESTS, "conftest.py"),
    r"\b(pytest|py\.test|unittest)\b|manage\.py test",
    checks,
    prepare,
    read,
    packages,
)
