"""Testing, installing, committing and pushing in real projects, counted by what they ask."""

import json
import shutil
import subprocess
import sys
import zipfile

import pytest

from sisyphus_agents.protocol.proof import GREEN
from support.harness import write
from support.model import call
from support.project_python import packages_folder, put_on_path

UNITTEST = "import unittest\nclass T(unittest.TestCase):\n    def test_a(self):\n        import app\n"


def wheel(folder, name):
    info = f"{name}-1.dist-info"
    with zipfile.ZipFile(path := folder / f"{name}-1-py3-none-any.whl", "w") as archive:
        archive.writestr(f"{name}.py", "")
        archive.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n")
        archive.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        archive.writestr(f"{info}/RECORD", "")
    return path


def venv_project(repo, shelf, monkeypatch):
    pytest.importorskip("pip")
    put_on_path(monkeypatch, "pip")
    files = {"pyproject.toml": "", "src/app.py": "", "tests/test_a.py": "def test_a():\n    import app\n"}
    repo.commit(files | {".gitignore": ".venv\n"})
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", repo.path / ".venv"], check=True)
    (packages,) = repo.path.glob(".venv/lib/*/site-packages")
    (packages / "borrowed.pth").write_text(str(packages_folder("pip")))
    installs = [f".venv/bin/python -m pip install --no-index {wheel(shelf, name)}" for name in ("one", "two")]
    return "PYTHONPATH=src .venv/bin/python -m pytest -q", installs, write("src/app/__init__.py", "size = 1\n")


def uv_project(repo, shelf, monkeypatch):
    (shelf / "bin").mkdir()
    (shelf / "bin/uv").symlink_to(pytest.importorskip("uv").find_uv_bin())
    monkeypatch.setenv("PATH", str(shelf / "bin"), prepend=":")
    monkeypatch.setenv("UV_OFFLINE", "1")
    monkeypatch.setenv("UV_PYTHON", sys.executable)
    manifest = '[project]\nname = "app"\nversion = "1"\nrequires-python = ">=3.11"\n'
    repo.commit({"pyproject.toml": manifest, "app.py": "", "test_a.py": UNITTEST, ".gitignore": ".venv\n"})
    installs = [f"uv add {wheel(shelf, name)}" for name in ("one", "two")]
    return "uv run python -m unittest", installs, write("app/__init__.py", "size = 1\n")


def node_project(repo, shelf, monkeypatch):
    if not shutil.which("npm"):
        pytest.skip("npm is not installed")
    manifest = {"name": "app", "scripts": {"test": "node --test"}}
    files = {"package.json": json.dumps(manifest), "a.test.js": "require('node:test')('a', () => {});\n"}
    repo.commit(files | {".gitignore": "node_modules\n", ".npmrc": "offline=true\naudit=false\n"})
    for name in ("one", "two"):
        (shelf / name).mkdir()
        (shelf / name / "package.json").write_text(json.dumps({"name": name, "version": "1.0.0"}))
    return (
        "npm test",
        [f"npm install {shelf / name}" for name in ("one", "two")],
        write("b.test.js", "require('node:test')('b', () => require('assert')(2));\n"),
    )


@pytest.mark.parametrize("project", [venv_project, uv_project, node_project])
@pytest.mark.sample(every=3)
async def test_tests_ask_only_without_a_sandbox_and_installing_asks_once(
    user, sandboxed, project, tmp_path, monkeypatch
):
    tests, installs, edit = project(user.repo, tmp_path, monkeypatch)
    user.repo.write({".env": "TOKEN=1\n"})
    await user.turn(tests, *installs, edit, answer="project")
    assert user.all_ran, user.shown
    assert user.status in GREEN
    about_tests = [title for title in user.asked if " install " not in title and "uv add" not in title]
    assert len(user.asked) - len(about_tests) == 1 and len(about_tests) == (0 if sandboxed else 1), user.asked
    await user.open()
    await user.turn(installs[0], tests)
    assert user.all_ran and not user.asked, user.shown


@pytest.fixture
def remote(user, tmp_path):
    user.repo.git("clone", "-q", "--bare", ".", str(tmp_path / "remote.git"))
    user.repo.git("remote", "add", "origin", str(tmp_path / "remote.git"))
    return lambda: user.repo.git("-C", str(tmp_path / "remote.git"), "log", "--format=%s").split("\n")


def delivering(name):
    return [write(name), f"git add {name}", f"git commit -m 'Add {name}'", "git push -u origin main 2>&1 | tail -3"]


@pytest.mark.parametrize("scope", ["session", "project"])
@pytest.mark.sample(every=2)
async def test_committing_and_pushing_each_ask_once(user, sandboxed, remote, scope):
    await user.turn(*delivering("a.md"), *delivering("b.md"), answer=scope)
    assert len(user.asked) == 2 and remote()[:2] == ["Add b.md", "Add a.md"]
    await user.open()
    await user.turn(*delivering("c.md"))
    assert (not user.asked) == (remote()[0] == "Add c.md") == (scope == "project")


def test_allow_covers_committing_and_nothing_more(user, sandboxed, remote):
    steps = [call("bash", command=one) if isinstance(one, str) else one for one in delivering("a.md")]
    user.harness.script("main", *steps)
    user.harness.sisyphus("exec", "--preset", "standard", "--allow", "git commit", "Go.")
    assert user.repo.git("log", "-1", "--format=%s") == "Add a.md\n" and "Add a.md" not in remote()


async def test_allow_covers_the_detected_check_however_it_is_spelled(user, no_sandbox, tmp_path, monkeypatch):
    *_, edit = venv_project(user.repo, tmp_path, monkeypatch)
    user.harness.script("main", edit)
    assert (await user.harness.turn(preset="standard", allow=("python -m pytest",))).status in GREEN


async def test_a_scratch_file_is_found_from_outside_the_sandbox(user, sandbox):
    await user.turn("echo Message > $TMPDIR/m", "git commit --allow-empty -F $TMPDIR/m", answer="once")
    assert user.repo.git("log", "-1", "--format=%s") == "Message\n"


@pytest.mark.parametrize("alias", ["reset --hard", "!git checkout -- .", "other"])
async def test_an_alias_does_not_hide_destructive_git(user, alias):
    user.repo.git("config", "alias.nuke", alias)
    user.repo.git("config", "alias.other", "restore .")
    user.repo.write({"README.md": "Unsaved.\n"})
    await user.open(permissions="full")
    await user.turn("git nuke", "git config alias.zap 'reset --hard' && git zap")
    assert len(user.asked) == 2 and user.repo.read("README.md") == b"Unsaved.\n"
