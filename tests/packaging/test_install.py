"""The product as users install it, outside the checkout: from a wheel, and from a git URL."""

import ast
import json
import os
import shutil
import subprocess
import sys
import sysconfig
from dataclasses import dataclass
from pathlib import Path

import pytest

from support.harness import PATIENCE, delegate, intent, write

pytestmark = [pytest.mark.packaging, pytest.mark.timeout(900)]

CHECKOUT = Path(__file__).parents[2]
SOURCES = ("agents", "tui", "themes")
DATA = ("data/agents/*.md", "data/skills/*/SKILL.md", "data/skills/*/*.monty", "sisyphus_themes/*.toml", "*.tcss")
# How this machine reaches its package index: from the environment, and else from pip's settings, which uv ignores.
FROM_PIP = {
    "index-url": "UV_DEFAULT_INDEX",
    "constraint": "UV_CONSTRAINT",
    "cert": "SSL_CERT_FILE",
}
PASSED = {
    *FROM_PIP.values(),
    "PATH",
    "SSL_CERT_DIR",
    "UV_CACHE_DIR",
    "UV_INDEX",
    "UV_INDEX_URL",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "NO_PROXY",
}
MISSING = "import importlib.util, sys; print(*(name for name in sys.argv[1:] if not importlib.util.find_spec(name)))"


@dataclass
class Installed:
    bin: Path
    python: Path
    packages: Path
    sources: list[str]  # the files of the checkout that it was made from


def run(*command, **more):
    ran = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL, **more)
    assert ran.returncode == 0, ran.stderr
    return ran.stdout


@pytest.fixture(scope="module")
def uv(tmp_path_factory):
    """Being wider than a test, this is set up before the environment is cleaned."""
    if not (program := shutil.which("uv", path=sysconfig.get_path("scripts")) or shutil.which("uv")):
        pytest.skip("uv is not installed")
    listed = dict(line.split("=", 1) for line in run(sys.executable, "-m", "pip", "config", "list").splitlines())
    env = {
        variable: " ".join(ast.literal_eval(listed[f"{scope}.{key}"]).split())
        for scope in ("global", "install", ":env:")
        for key, variable in FROM_PIP.items()
        if f"{scope}.{key}" in listed
    }
    env |= {name: value for name, value in os.environ.items() if name.upper() in PASSED}
    home = tmp_path_factory.mktemp("uv")
    env |= {"HOME": str(home), "UV_PYTHON": sys.executable, "UV_PYTHON_DOWNLOADS": "never"}
    yield lambda *args, **more: run(program, *args, env=env | more, cwd=home)
    shutil.rmtree(home)


@pytest.fixture(scope="module", params=["wheel", "git"])
def installed(request, uv, tmp_path_factory):
    if not (CHECKOUT / ".git").exists():
        pytest.skip("this is no git checkout")
    folder = tmp_path_factory.mktemp(request.param)
    if request.param == "wheel":
        uv("build", "--wheel", "--out-dir", folder, CHECKOUT)
        (what,) = folder.glob("*.whl")
        listing = ("ls-files", "--cached")
    else:
        head = run("git", "rev-parse", "HEAD", cwd=CHECKOUT).strip()
        what, listing = f"git+{CHECKOUT.as_uri()}@{head}", ("ls-tree", "-r", "--name-only", head)
    sources = run("git", *listing, *SOURCES, cwd=CHECKOUT).splitlines()
    uv("tool", "install", what, UV_TOOL_DIR=str(folder / "tools"), UV_TOOL_BIN_DIR=str(folder / "bin"))
    tool = folder / "tools/sisyphus-tui"
    yield Installed(folder / "bin", tool / "bin/python", next(tool.glob("lib/*/site-packages")), sources)
    shutil.rmtree(folder)


def test_it_runs_a_turn(installed, harness):
    harness.config = '[checks]\ntests = "grep -qx good value.txt"'
    harness.script("explore", "FOUND")
    harness.script("main", [intent(), delegate("explore", background=False)], write("value.txt", "good\n"), "Set.")
    harness.options()
    command = (installed.bin / "sisyphus", "exec", "Set it.", "--json", "--allow", "grep")
    result = json.loads(run(*command, cwd=harness.repo.path, timeout=PATIENCE).splitlines()[-1])
    assert (result["status"], result["text"]) == ("verified", "Set.")
    assert "FOUND" in harness.asked()[1].news
    assert run(installed.bin / "sisyphus-tui", "--version", cwd=harness.root).startswith("sisyphus-tui ")


def test_every_prompt_theme_stylesheet_skill_and_template_is_inside(installed):
    wanted = [Path(*Path(source).parts[1:]) for source in installed.sources]
    assert [pattern for pattern in DATA if not any(path.match(pattern) for path in wanted)] == []
    assert [path for path in wanted if not (installed.packages / path).is_file()] == []


def test_every_library_that_it_imports_came_with_it(installed, tmp_path):
    """Most are imported only when first needed, so a turn would not miss them."""
    names = set()
    for path in installed.packages.glob("sisyphus_*/**/*.py"):
        if path.parent.name == "probes":  # these run in the project's own Python, beside its runner
            continue
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                names |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                names.add(node.module)
    libraries = {name.partition(".")[0] for name in names} - sys.stdlib_module_names
    libraries.remove("playwright")  # it is the `browser` extra
    assert "textual" in libraries
    assert run(installed.python, "-c", MISSING, *libraries, cwd=tmp_path).split() == []
