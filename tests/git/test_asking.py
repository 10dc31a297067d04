"""What the git package reads, compared with what git itself does."""

import os
import random

import psutil
import pytest

from sisyphus_agents.changes.since_commit import find_base
from sisyphus_agents.git.contents import Claim, Contents
from sisyphus_agents.git.history import History
from sisyphus_agents.git.layout import git_folders
from sisyphus_agents.git.reflog import Reflog
from sisyphus_agents.git.repository import Repository
from sisyphus_agents.git.run import MissingContent
from sisyphus_agents.protocol.errors import UsageError
from support.model import call
from support.repository_kinds import make_repository, sh


@pytest.fixture
def root(tmp_path):
    return make_repository(tmp_path / "a $HOME project", "plain")


def test_history_ignores_a_hooks_variables_and_leaves_no_process(root, monkeypatch):
    head = sh(root, "git rev-parse HEAD").strip()
    children = psutil.Process().children()
    for name in ("GIT_DIR", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR"):
        monkeypatch.setenv(name, str(root / "nowhere"))
    history = History(root)
    blob = history.file("HEAD", "a.txt").blob
    assert (history.commit("main"), history.commit("--all"), history.subjects(5)) == (head, "", ["Start"])
    assert history.blobs([blob]) == {blob: b"apple\n"}
    with pytest.raises(MissingContent):
        history.blobs(["1" * 40])
    assert set(psutil.Process().children()) <= set(children)


def test_a_partial_clone_says_how_to_fetch_what_it_lacks(root, tmp_path):
    sh(root, "echo acorn > a.txt; git commit -qam More; git config uploadpack.allowFilter true")
    sh(root, 'git clone -q --filter=blob:none "file://$PWD" ../partial')
    with pytest.raises(MissingContent, match="--refetch"):
        Repository(tmp_path / "partial").changes_since("HEAD~")


def test_the_log_is_empty_before_the_first_commit(tmp_path):
    sh(tmp_path, "git init -q")
    assert (History(tmp_path).subjects(3), Repository(tmp_path).headlines(3), Reflog(tmp_path).mark()) == ([], [], 0)


def test_a_turn_that_reads_no_history_does_not_import_gitpython(harness):
    harness.script("main", call("bash", command="echo more >> README.md"))
    env = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    imports = harness.sisyphus("exec", "--preset", "standard", "--permissions", "full", "Go.", env=env).stderr
    assert harness.repo.read("README.md").endswith(b"more\n")
    assert "sisyphus_agents.git.reflog" in imports and "gitdb" not in imports


def test_without_git_there_is_a_plain_error(root, monkeypatch):
    monkeypatch.setenv("PATH", str(root))
    with pytest.raises(UsageError, match="git is not installed"):
        find_base(root, None)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give files to another user")
@pytest.mark.parametrize("way", ["file", "count", "parameters"])
def test_another_users_repository_is_named_until_the_user_trusts_it(root, tmp_path, monkeypatch, way):
    (tmp_path / "settings").write_text("[safe]\ndirectory = *\n")
    variables = {
        "file": {"GIT_CONFIG_GLOBAL": str(tmp_path / "settings")},
        "count": {"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "safe.directory", "GIT_CONFIG_VALUE_0": "*"},
        "parameters": {"GIT_CONFIG_PARAMETERS": "'safe.directory'='*'"},
    }
    sh(root, "git worktree add -q ../linked; chown -R 4242 . ../linked")
    with pytest.raises(UsageError, match=r"another user owns it.*--add safe\.directory"):
        find_base(root, None)
    assert git_folders(tmp_path / "linked") == [root / ".git/worktrees/linked", root / ".git"]
    for name, value in variables[way].items():
        monkeypatch.setenv(name, value)
    assert Repository(root).changes_since(find_base(root, None)) == []


def test_git_folders_follow_what_a_clone_borrows(tmp_path):
    lender = make_repository(tmp_path / 'é "quoted"', "plain")
    sh(lender, "git clone -q --shared . ../clone; git -C ../clone worktree add -q ../linked")
    own, shared = tmp_path / "clone/.git/worktrees/linked", tmp_path / "clone/.git"
    assert git_folders(tmp_path / "linked") == [own, shared, lender / ".git/objects"]
    (shared / "objects/info/alternates").unlink()
    assert git_folders(tmp_path / "linked") == [own, shared]


def test_a_mark_outlasts_the_expiry_of_older_moves(root):
    reflog = Reflog(root)
    sh(root, "git switch -qc other; git commit -q --allow-empty -m Other")
    mark = reflog.mark()
    sh(root, "git switch -q main; git reflog delete HEAD@{3}; git reflog delete HEAD@{2}")
    [move] = reflog.moves_since(mark)
    assert move.is_checkout and [move.old, move.new] == sh(root, "git rev-parse other main").split()


@pytest.mark.parametrize("size", [0, 157, 4_000])
def test_a_size_that_an_older_release_stored_marks_nothing(root, size):
    sh(root, "git switch -qc other; git switch -q main")
    assert Reflog(root).moves_since(size) == []


@pytest.mark.parametrize("autocrlf", ["false", "true", "input"])
def test_a_claim_is_true_exactly_if_git_stores_the_content_so(root, autocrlf):
    dice = random.Random(autocrlf)
    rules = ["", "text", "-text", "text=auto", "eol=crlf", "text eol=lf", "binary", "ident", "crlf"]

    def add_random_files():
        files = {}
        for number in range(90):
            ending = dice.choice([b"\n", b"\r\n"])
            files[f"{number}.{number % len(rules)}"] = dice.choice([b"a", b"$Id: 1 $"]) + ending + b"z" + ending
        for name, content in files.items():
            (root / name).write_bytes(content)
        sh(root, "git read-tree --empty; git add -A")
        return files, Repository(root).index().entries

    (root / ".git/info/attributes").write_text("".join(f"*.{number} {rule}\n" for number, rule in enumerate(rules)))
    sh(root, f"git config core.autocrlf {autocrlf}")
    _, earlier = add_random_files()
    files, entries = add_random_files()
    claims = [Claim(name, content, earlier[name]) for name, content in files.items()]
    assert Contents(Repository(root)).verify(claims) == [entries[name] == earlier[name] for name in files]


def test_changes_are_counted_whatever_the_files_are_called(root):
    dice = random.Random(1)
    paths = ["".join(dice.choices(':\t\n "é*-1', k=4)) + str(number) for number in range(24)]
    for number, path in enumerate(paths):
        (root / path).write_text("".join(f"{number} {line}\n" for line in range(10)))
    sh(root, "git add -A; git commit -qm Many")
    expected = {}
    for path in paths:
        match dice.choice(["append", "delete", "rename", "touch"]):
            case "append":
                (root / path).write_text((root / path).read_text() + "more\n")
                expected[path] = ("M", "", 1, 0)
            case "delete":
                (root / path).unlink()
                expected[path] = ("D", "", 0, 10)
            case "rename":
                Repository(root)("mv", "--", f"./{path}", f"./{path}+")
                expected[f"{path}+"] = ("R", path, 0, 0)
            case "touch":
                os.utime(root / path, (1, 1))
    found = Repository(root).changes_since("HEAD")
    assert {file.path: (file.code, file.old_path, file.added, file.removed) for file in found} == expected
