"""What holds for every kind of copy: it runs, on its own code, and nothing written in it reaches the original."""

import os
import random
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from sisyphus_agents.changes.branches import Branch
from sisyphus_agents.changes.snapshots import Snapshots
from sisyphus_agents.config.places import Places
from sisyphus_agents.git.checkout import Checkout, Location, TrialCheckout, ignored
from sisyphus_agents.git.checkout.copying import Copier
from sisyphus_agents.git.checkout.relocation import Relocation
from sisyphus_agents.git.checkout.variables import redirected
from support.repo import Repo


@pytest.fixture
def repo(tmp_path):
    files = {".gitignore": "node_modules\nvenv\n*.local\nbuild\n", "src/shop.py": "print(__file__)\n"}
    return Repo(tmp_path / "code" / "my shop", files)


def worktree(repo):
    branch = Branch(Places.find(repo.path), "fees")
    branch.enter("session")
    return branch.root


def lane(repo):
    places = Places.find(repo.path)
    snapshots = Snapshots(places, repo.path)
    snapshot = snapshots.take()
    location = Location(places, "worktrees", "lane")
    location.create()
    Checkout(repo.path, location.root).make_from_tree(snapshots.objects.env, snapshot.tree, b"", snapshot.skipped)
    return location.root


def laid(repo, **options):
    snapshots = Snapshots(Places.find(repo.path), repo.path)
    snapshot = snapshots.take()
    scratch = repo.path.parent.parent
    checkout = TrialCheckout(repo.path, snapshots.objects.env, scratch / "trial", scratch / "state", **options)
    return checkout.root, checkout.lay(snapshot.tree, snapshot.skipped, snapshot.time)


def trial(repo):
    return laid(repo, is_mounted=False)[0]


@pytest.fixture(params=[worktree, lane, trial])
def copy_of(request):
    return request.param


def make_venv(folder, editable):
    """Return the file of its one editable install."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    link = next(folder.glob("lib/*/site-packages")) / "shop.pth"
    link.write_text(f"{editable}\n")
    return link


def test_a_script_in_a_copy_runs_the_copys_code(repo, copy_of):
    link = make_venv(repo.path / "venv", repo.path / "src")
    repo.write({"venv/bin/shop": f"#!/bin/sh\nexec '{repo.path}/venv/bin/python' -c 'import shop'\n"})
    (repo.path / "venv/bin/shop").chmod(0o755)
    root = copy_of(repo)
    assert subprocess.check_output([root / "venv/bin/shop"], text=True) == f"{root}/src/shop.py\n"
    assert " " not in str(root)
    assert link.read_text() == f"{repo.path}/src\n"


@pytest.mark.parametrize("how", ["ignores itself", "is a link"])
def test_an_environment_is_copied_whole_however_it_is_ignored(repo, tmp_path, copy_of, how):
    name = "venv" if how == "is a link" else "env"
    real = tmp_path / "elsewhere" if how == "is a link" else repo.path / name
    (real / "lib").mkdir(parents=True)
    (real / "pyvenv.cfg").touch()
    (real / ".gitignore").write_text("*\n")
    (real / "lib/shop.pth").write_text(f"{repo.path}/src")
    if how == "is a link":
        (repo.path / name).symlink_to(real)
    root = copy_of(repo)
    assert (root / name / "lib/shop.pth").read_text() == f"{root}/src"
    assert (real / "lib/shop.pth").read_text() == f"{repo.path}/src"


def test_links_into_the_project_go_to_the_copy_and_others_where_they_went(repo, copy_of):
    beside = repo.path.parent
    for name in ("money", "tax", "rates", "unnamed"):
        (beside / name).mkdir()
    (repo.path / "tax").symlink_to("../tax")
    repo.commit({"crates/a/Cargo.toml": 'rates = { path = "../../../rates" }\n'})
    (packages := repo.path / "node_modules/@shop").mkdir(parents=True)
    (packages / "relative").symlink_to("../../src")
    (packages / "absolute").symlink_to(repo.path / "src")
    (packages / "around").symlink_to("../../../my shop/src")
    (packages / "money").symlink_to("../../../money")
    root = copy_of(repo)
    targets = {link.name: link.resolve() for link in (root / "node_modules/@shop").iterdir()}
    assert targets == dict.fromkeys(("relative", "absolute", "around"), root / "src") | {"money": beside / "money"}
    assert (root / "tax").resolve() == beside / "tax"
    assert (root / "../rates").resolve() == beside / "rates"
    assert not (root / "../unnamed").exists()


def test_no_file_of_a_copy_is_shared_with_the_original(repo, copy_of):
    repo.write({"node_modules/fast/fast.node": b"\1" * 1_500_000, "settings.local": "mine"})
    repo.write({"node_modules/.cache/old": "", "node_modules/dep/.git": "gitdir: /elsewhere\n"})
    root = copy_of(repo)
    for name in ("node_modules/fast/fast.node", "settings.local"):
        assert (root / name).read_bytes() == repo.read(name)
        assert (root / name).stat().st_nlink == 1
    assert not (root / "node_modules/.cache").exists()
    assert not (root / "node_modules/dep/.git").exists()


def test_a_trial_has_the_users_history_and_cannot_change_it(repo):
    repo.git("tag", "v1")
    repo.git("remote", "add", "origin", "https://example.invalid/shop")
    repo.write({"new.txt": ""})
    repo.git("add", "new.txt")
    before = repo.git("for-each-ref"), repo.git("status", "--porcelain")
    script = (
        "git describe --tags; git branch --show-current; git remote get-url origin; git status --porcelain;"
        "git commit -qm Junk; git tag -d v1 >/dev/null"
    )
    said = subprocess.check_output(["sh", "-ec", script], cwd=trial(repo), text=True)
    assert said.splitlines() == ["v1", "main", "https://example.invalid/shop", "A  new.txt"]
    assert (repo.git("for-each-ref"), repo.git("status", "--porcelain")) == before


def test_laying_again_drops_what_a_run_left_and_writes_only_what_differs(repo):
    repo.write({"node_modules/a.js": "a", "node_modules/b.js": "b", "node_modules/c.js": "c"})
    root = trial(repo)
    untouched = (root / "node_modules/a.js").stat().st_ctime_ns
    for name in ("junk", "node_modules/junk", "node_modules/b.js", "src/shop.py"):
        (root / name).write_text("left by a run")
    repo.write({"node_modules/c.js": "upgraded"})
    assert trial(repo) == root
    packages = {file.name: file.read_text() for file in (root / "node_modules").iterdir()}
    assert packages == {"a.js": "a", "b.js": "b", "c.js": "upgraded"}
    assert not (root / "junk").exists()
    assert (root / "src/shop.py").read_bytes() == repo.read("src/shop.py")
    assert (root / "node_modules/a.js").stat().st_ctime_ns == untouched


def test_a_committed_link_that_names_the_project_stays_inside_a_trial(repo):
    (repo.path / "code").symlink_to(repo.path / "src")
    root = trial(repo)
    assert (root / "code").resolve() == root / "src"


def test_a_trials_build_folder_builds_the_trials_sources(repo):
    repo.write({"build/CMakeCache.txt": f"CMAKE_HOME_DIRECTORY:INTERNAL={repo.path}\nFLAGS= -I{repo.path}/src\n"})
    root = trial(repo)
    assert (root / "build/CMakeCache.txt").read_text() == f"CMAKE_HOME_DIRECTORY:INTERNAL={root}\nFLAGS= -I{root}/src\n"


@pytest.mark.parametrize("can_layer", [True, False])
def test_a_mounted_trial_copies_no_package_and_lets_tools_make_their_caches(repo, can_layer):
    repo.write({"node_modules/dep/index.js": ""})
    (packages := repo.path / "node_modules").joinpath("own").symlink_to("../src")
    root, mounts = laid(repo, is_mounted=True, can_layer=lambda folder: can_layer)
    assert mounts.shared == [repo.path / ".git", packages if can_layer else packages / "dep"]
    assert mounts.layered == ([packages] if can_layer else [])
    assert not (root / "node_modules/dep").exists()
    assert can_layer or os.readlink(root / "node_modules/own") == "../src"


def test_a_secret_is_never_copied_into_a_trial(repo):
    repo.write({"keys.local": "secret"})
    root, _ = laid(repo, is_mounted=False, is_secret=lambda path: path.name == "keys.local")
    assert (root / "keys.local").readlink() == repo.path / "keys.local"


def test_a_trial_links_only_the_secret_in_a_folder_and_copies_past_a_pipe(repo):
    repo.write({"data.local/rows": "mine", "data.local/keys": "secret"})
    os.mkfifo(repo.path / "data.local/pipe")
    for _ in range(2):
        root, _ = laid(repo, is_mounted=False, is_secret=lambda path: path.name == "keys")
        assert (root / "data.local/rows").read_text() == "mine"
        (root / "data.local/rows").write_text("the check's")
        assert repo.read("data.local/rows") == b"mine"
        assert (root / "data.local/keys").readlink() == repo.path / "data.local/keys"


def test_a_folder_that_is_too_large_is_left_out_of_a_trial(repo, monkeypatch):
    repo.write({"data.local/rows": "more than ten bytes"})
    monkeypatch.setattr(ignored, "LARGE", ignored.Size(10, 10))
    root, mounts = laid(repo, is_mounted=False)
    assert not os.path.lexists(root / "data.local")
    assert (mounts.left_out, mounts.shared) == (["data.local"], [])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("#!/app/.venv/bin/python", "#!/copy/.venv/bin/python"),
        ('{"url": "file:///app"}', '{"url": "file:///copy"}'),
        ("A=/app/a:/app/b\r\n", "A=/copy/a:/copy/b\r\n"),
        ("/app-other /apple lib/app/x https://host/app $HOME/app ${HOME}/app", None),
    ],
)
def test_only_whole_paths_are_rewritten(text, expected):
    assert Relocation({Path("/app"): Path("/copy")}).text(text.encode()).decode() == (expected or text)


def test_an_install_that_names_the_project_through_a_link_is_redirected(repo, tmp_path):
    (tmp_path / "alias").symlink_to(repo.path)
    make_venv(tmp_path / "conda", tmp_path / "alias/src")
    root = lane(repo)
    env = redirected({"PATH": f"{tmp_path}/conda/bin", "NODE_PATH": f"{repo.path}/src:lib"}, [repo.path], root)
    assert (env["PYTHONPATH"], env["NODE_PATH"]) == (f"{root}/src", f"{root}/src:lib")
    assert Relocation({repo.path: root}).text(f"'{tmp_path}/alias/src'".encode()) == f"'{root}/src'".encode()


def scramble(folder, rng):
    for _ in range(12):
        path = folder.joinpath(*rng.choices("ab", k=rng.randint(1, 3)))
        if any(parent.is_symlink() or parent.is_file() for parent in path.parents):
            continue
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        if rng.random() < 0.3:
            path.symlink_to(folder.parent / "outside")
        else:
            path.write_bytes(rng.randbytes(3))
            os.utime(path, ns=(0, rng.randrange(10**15)))


def contents(path):
    if path.is_symlink():
        return path.readlink()
    return {child.name: contents(child) for child in path.iterdir()} if path.is_dir() else path.read_bytes()


@pytest.mark.parametrize("seed", range(5))
def test_a_copy_equals_its_original_whatever_lay_there_and_follows_no_link(tmp_path, seed):
    rng = random.Random(seed)
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside/a").write_text("safe")
    for _ in range(10):
        scramble(tmp_path / "source", rng)
        scramble(tmp_path / "target", rng)
        Copier(None).copy(tmp_path / "source", tmp_path / "target")
        assert contents(tmp_path / "target") == contents(tmp_path / "source")
    assert contents(tmp_path / "outside") == {"a": b"safe"}
