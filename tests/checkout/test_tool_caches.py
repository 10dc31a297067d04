"""A copy starts with the caches of the project's tools, but never with one that would answer for another tree."""

import os
import py_compile
import subprocess
import sys
import time

import pytest

from sisyphus_agents.changes.snapshots import Snapshots
from sisyphus_agents.config.places import Places
from sisyphus_agents.git.checkout import TrialCheckout, ignored
from support.repo import Repo

LONG_AGO = 1_600_000_000


@pytest.fixture
def repo(tmp_path):
    files = {".gitignore": "node_modules\n*.db\n", "shop.py": "print('source')\n", "shop.js": "1\n"}
    repo = Repo(tmp_path / "code" / "shop", files)
    for name in ("shop.py", "shop.js"):
        os.utime(repo.path / name, (LONG_AGO, LONG_AGO))
    return repo


def lay(repo, replaced=(), meanwhile=lambda: None):
    snapshots = Snapshots(Places.find(repo.path), repo.path)
    snapshot = snapshots.take()
    meanwhile()
    scratch = repo.path.parent.parent
    checkout = TrialCheckout(repo.path, snapshots.objects.env, scratch / "trial", scratch / "state", is_mounted=True)
    checkout.lay(snapshot.tree, snapshot.skipped, snapshot.time, replaced)
    assert checkout.modified_files() == []
    return checkout.root


def compile_other_text(repo):
    """Leave bytecode that Python takes for that of shop.py, and that prints another word. Return its path."""
    source = repo.path / "shop.py"
    source.write_text("print('cached')\n")
    os.utime(source, (LONG_AGO, LONG_AGO))
    compiled = py_compile.compile(source)
    source.write_text("print('source')\n")
    os.utime(source, (LONG_AGO, LONG_AGO))
    return compiled


def printed_in(root):
    return subprocess.check_output([sys.executable, "-BS", "-c", "import shop"], cwd=root, text=True).strip()


def test_bytecode_is_used_except_for_a_file_that_is_replaced(repo):
    compile_other_text(repo)
    assert printed_in(lay(repo)) == "cached"
    assert printed_in(lay(repo, replaced=["shop.py"])) == "source"


def test_bytecode_is_not_used_for_a_file_that_was_edited_in_the_same_second(repo):
    os.utime(compile_other_text(repo), (LONG_AGO + 0.2, LONG_AGO + 0.2))
    os.utime(repo.path / "shop.py", (LONG_AGO + 0.7, LONG_AGO + 0.7))
    assert printed_in(repo.path) == "cached"
    assert printed_in(lay(repo)) == "source"


def test_bytecode_does_not_bring_back_a_deleted_package(repo):
    repo.write({"gone/__pycache__/part.cpython-311.pyc": ""})
    assert not (lay(repo) / "gone").exists()


def test_a_file_that_is_replaced_never_shares_a_second_with_what_mypy_has_seen(repo):
    repo.write({".mypy_cache/3.11/shop.meta.json": "{}", "shop.py": "print('edited')\n"})
    root = lay(repo, replaced=["shop.py"])
    (root / "shop.py").write_text("print('source')\n")
    assert (root / ".mypy_cache/3.11/shop.meta.json").exists()
    assert int((root / "shop.py").stat().st_mtime) > int((repo.path / "shop.py").stat().st_mtime)


def test_a_cache_that_is_being_written_is_left_out(repo):
    repo.write({".mypy_cache/cache.db": "whole"})

    def write_until_the_clock_has_moved():
        began = time.time_ns()
        while (repo.path / ".mypy_cache/cache.db").stat().st_ctime_ns <= began:
            repo.write({".mypy_cache/cache.db": "half"})

    assert not (lay(repo, meanwhile=write_until_the_clock_has_moved) / ".mypy_cache").exists()


@pytest.mark.parametrize(("package", "is_warm"), [("eslint", True), ("eslint-plugin-import", False)])
def test_eslint_keeps_its_cache_unless_a_plugin_may_read_other_files(repo, package, is_warm):
    repo.write({f"node_modules/{package}/index.js": "", "node_modules/.cache/.eslintcache": "[]"})
    root = lay(repo)
    assert (root / "node_modules/.cache/.eslintcache").exists() == is_warm
    assert ((root / "shop.js").stat().st_mtime == LONG_AGO) == is_warm


def test_a_large_database_is_copied_so_that_it_can_be_written(repo, monkeypatch):
    monkeypatch.setattr(ignored, "SMALL", ignored.Size(10, 10))
    repo.write({"app.db": "SQLite format 3\0 and its pages", "other.db": "a large file of another kind"})
    assert [file.name for file in lay(repo).glob("*.db")] == ["app.db"]
