"""Repositories in which a stored file, its id or HEAD's log is not what it is in a plain one."""

import shutil
import subprocess

import pytest

CRYPT = "tr A-Za-z N-ZA-Mn-za-m"
_SET_UP = {
    "plain": "git init -q",
    "sha256": "git init -q --object-format=sha256",
    "reftable": "git init -q --ref-format=reftable",
    "autocrlf": "git init -q; git config core.autocrlf true",
    "eol": "git init -q; echo '*.txt text eol=crlf' > .gitattributes",
    "global filter": f"""
        git init -q; echo '*.txt filter=crypt' > .gitattributes
        git config --global filter.crypt.clean '{CRYPT}'; git config --global filter.crypt.smudge '{CRYPT}'
    """,
    "own filter": f"""
        git init -q; echo '*.txt filter=crypt' > .gitattributes
        git config filter.crypt.clean '{CRYPT}'; git config filter.crypt.smudge '{CRYPT}'
        git config filter.crypt.required true
    """,
    "lfs": "git init -q; git lfs install --local; git lfs track '*.txt'",
    "linked worktree": """
        git init -q -b trunk ../first; git -C ../first config index.version 4
        git -C ../first commit -q --allow-empty -m Start; git -C ../first worktree add -q -b main "$PWD"
    """,
}
KINDS = list(_SET_UP)


def sh(folder, script):
    return subprocess.run(["sh", "-ec", script], cwd=folder, check=True, capture_output=True, text=True).stdout


def make_repository(root, kind):
    """Commit a.txt and b.txt on main, and leave them as a checkout writes them."""
    if kind == "reftable" and "--ref-format" not in sh("/", "git init -h 2>&1 || true").replace("[no-]", ""):
        pytest.skip("this git has no reftable")
    if kind == "lfs" and not shutil.which("git-lfs"):
        pytest.skip("git-lfs is not installed")
    root.mkdir()
    sh(root, _SET_UP[kind])
    sh(root, "echo apple > a.txt; echo berry > b.txt; git add -A; git commit -qm Start; rm *.txt; git checkout -q .")
    return root
