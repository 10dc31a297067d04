"""Looking at a repository runs nothing that lies among its files."""

import sys

from sisyphus_agents.git.repository import Repository
from support.repo import Repo


def test_a_global_filter_does_not_load_a_module_from_the_work_tree(tmp_path):
    repo = Repo(tmp_path / "project")
    repo.git("config", "--global", "filter.tidy.clean", f"{sys.executable} -m json.tool")
    repo.commit({".gitattributes": "*.json filter=tidy\n", "same.json": "[1]", "other.json": "[2]"})
    ran = tmp_path / "ran"
    repo.write({"json.py": f"open('{ran}', 'w')", "same.json": "[1]", "other.json": "[3]"})
    assert [file.path for file in Repository(repo.path).unstaged()] == ["other.json"]
    assert not ran.exists()
