"""What a landing brings, when both sides have gone on working with git."""

import json
import os
import shutil
import subprocess

import pytest

from sisyphus_agents.changes import branch_merge, pruning
from sisyphus_agents.changes.branches import Branch
from sisyphus_agents.changes.snapshots import Snapshot, Snapshots
from sisyphus_agents.config.places import Places
from sisyphus_agents.engine import archive, cards, landing
from sisyphus_agents.git import merge
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.commands import Land, Undo
from support.harness import write
from support.repo import Repo

LINES = "".join(f"line {n}\n" for n in range(12))


def changed(**words):
    """LINES, with line 2 as `two=` says, and so on."""
    numbers = {"two": 2, "six": 6, "ten": 10}
    text = LINES
    for name, word in words.items():
        text = text.replace(f"line {numbers[name]}\n", f"{word}\n")
    return text


class Worktree(Repo):
    """The worktree `side` of a session that has done nothing, and the landing of what a test does there."""

    def __init__(self, harness, session):
        self.harness = harness
        self.session = session
        self.places = Places.find(harness.repo.path)
        self.branch = Branch(self.places, "side")
        self.path = self.branch.root
        self.said = ""

    async def land(self):
        driver = await self.harness.open(unattended=True, lands=True)
        driver.submit(Land(self.session))
        ended = await driver.rest()
        self.said = "\n".join([*(notice.text for notice in driver.all(ev.Notice)), ended.reason])
        await driver.close()
        assert ended.status != "error", ended.reason
        return ended

    def inspect(self):
        return landing.inspect(self.places, self.session)

    def undo(self, **how):
        archive.restore(self.places, Undo(**how), None)


async def begin(harness):
    harness.script("main")
    await harness.turn(preset="standard", worktree="side")
    return Worktree(harness, harness.last.session.id)


@pytest.fixture
def main(harness):
    harness.repo.commit({"a.txt": LINES, ".gitignore": "*.local\n"})
    return harness.repo


@pytest.fixture
async def side(harness, main):
    return await begin(harness)


@pytest.fixture(params=["merge-tree", "a git before 2.39"])
def either_git(request, monkeypatch):
    if request.param != "merge-tree":
        version = subprocess.check_output(["git", "version"], text=True).split()[2]
        if int(version.split(".")[1]) >= 50:
            pytest.skip("since git 2.50, merge-recursive is no longer what an old git has")
        monkeypatch.setattr(merge, "MERGE_TREE_SINCE", (99, 0))


def git_files(repo):
    return {path: path.read_bytes() for path in (repo.path / ".git").rglob("*") if path.is_file()}


async def test_an_edit_follows_a_rename_and_the_repository_is_not_written(main, side, either_git):
    side.write({"a.txt": changed(two="theirs"), "run.sh": "true\n"})
    (side.path / "run.sh").chmod(0o755)
    (side.path / "link").symlink_to("run.sh")
    main.git("mv", "a.txt", "b.txt")
    main.write({"b.txt": changed(ten="mine")})
    before = git_files(main)
    await side.land()
    assert git_files(main) == before
    assert main.read("b.txt").decode() == changed(two="theirs", ten="mine") and not main.has("a.txt")
    assert os.access(main.path / "run.sh", os.X_OK) and os.readlink(main.path / "link") == "run.sh"
    assert "Landed 3 files of side on the branch main" in side.said


async def test_what_the_worktree_took_from_main_is_not_its_work(main, side):
    side.write({"new.txt": "new\n"})
    main.commit({"a.txt": changed(two="regretted")})
    side.git("merge", "-q", "main")
    main.git("revert", "--no-edit", "HEAD")
    assert side.inspect().paths == ("new.txt",)


async def test_a_first_commit_that_the_user_amended_does_not_come_back(harness, main):
    main.commit({"oops.txt": "oops\n"})
    side = await begin(harness)
    side.write({"new.txt": "new\n"})
    main.git("reset", "-q", "--hard", "HEAD~1")
    assert side.inspect().paths == ("new.txt",)


async def test_a_second_landing_brings_only_what_is_new(main, side):
    side.write({"a.txt": changed(two="first"), "scratch.txt": "junk\n"})
    await side.land()
    (main.path / "scratch.txt").unlink()
    main.commit({"a.txt": changed(two="polished")})
    side.write({"a.txt": changed(two="first", ten="second")})
    await side.land()
    assert main.read("a.txt").decode() == changed(two="polished", ten="second") and not main.has("scratch.txt")
    assert "Not landed again, since you took them out after a landing: scratch.txt." in side.said


async def land_commit_and_revert(main, side):
    await side.land()
    main.git("commit", "-qam", "Take it")
    main.git("revert", "--no-edit", "HEAD")


async def test_a_landing_that_was_committed_and_reverted_stays_out_after_a_merge(main, side):
    side.commit({"a.txt": changed(two="regretted")})
    await land_commit_and_revert(main, side)
    side.git("merge", "-q", "--no-edit", "main")
    side.write({"new.txt": "new\n"})
    assert side.inspect().paths == ("new.txt",)


async def test_a_worktree_that_follows_main_after_a_landing_has_main_as_its_base(main, side):
    side.write({"a.txt": changed(two="first")})
    await land_commit_and_revert(main, side)
    side.git("reset", "-q", "--hard", "main")
    main.commit({"a.txt": changed(two="first")})
    assert side.inspect().loss_text == ""

    main.commit({"a.txt": changed(two="polished")})
    side.git("reset", "-q", "--hard", "main")
    side.write({"a.txt": changed(two="polished again")})
    await side.land()
    assert main.read("a.txt").decode() == changed(two="polished again")


async def test_an_undone_landing_can_be_made_again_and_a_redone_one_counts(main, side):
    side.write({"new.txt": "new\n"})
    await side.land()
    side.undo()
    assert side.inspect().paths == ("new.txt",)
    side.undo(redo=True)
    (main.path / "new.txt").unlink()
    assert side.inspect().paths == ()


async def test_the_next_landing_outlasts_a_rewritten_branch_git_gc_and_pruning(main, side, monkeypatch):
    side.commit({"a.txt": changed(two="first")})
    main.write({"a.txt": changed(ten="mine")})
    await side.land()
    side.write({"a.txt": changed(two="second")})
    side.git("commit", "-qa", "--amend", "-m", "Again")
    main.git("reflog", "expire", "--expire=now", "--all")
    main.git("gc", "-q", "--prune=now")
    monkeypatch.setattr(pruning, "PRUNE_SECONDS", -60)
    for _ in range(2):  # the first only notes the time
        pruning.prune(Snapshots(side.places, main.path))
    await side.land()
    assert main.read("a.txt").decode() == changed(two="second", ten="mine")


async def test_another_branch_is_named_and_gets_only_the_worktrees_own_work(harness, main):
    main.git("branch", "release")
    main.commit({"later.txt": "later\n"})
    side = await begin(harness)
    side.write({"a.txt": changed(two="fix")})
    await side.land()
    main.commit({})
    main.git("switch", "-q", "release")
    await side.land()
    assert main.git("status", "--porcelain") == " M a.txt\n" and not main.has("later.txt")
    assert "was made from main, but this folder is on the branch release" in side.said


async def test_a_landing_counts_on_a_branch_that_was_made_to_commit_it(main, side):
    side.write({"a.txt": changed(two="first"), "scratch.txt": "junk\n"})
    await side.land()
    main.git("switch", "-qc", "topic")
    (main.path / "scratch.txt").unlink()
    main.commit({})
    side.write({"a.txt": changed(two="second")})
    state = side.inspect()
    assert (state.paths, state.conflicts) == (("a.txt",), ())


async def test_a_landing_counts_once_its_session_is_deleted_if_the_files_show_it(harness, main, side):
    side.write({"new.txt": "new\n", "scratch.txt": "junk\n"})
    await side.land()
    (side.places.sessions / f"{side.branch.record.landed_by}.jsonl").unlink()
    (main.path / "scratch.txt").unlink()
    main.write({"new.txt": "polished\n"})
    state = side.inspect()
    assert (state.paths, state.conflicts, state.withheld) == ((), (), ("scratch.txt",))
    (main.path / "new.txt").unlink()
    assert side.inspect().paths == ("new.txt", "scratch.txt")


async def test_work_whose_turn_was_cut_off_is_not_verified(harness, main):
    harness.config = '[checks]\nt = "true"'
    harness.script("main", write("half.css"))
    await harness.turn(preset="standard", worktree="side")
    side = Worktree(harness, harness.last.session.id)
    log = side.places.sessions / f"{side.session}.jsonl"
    rows = log.read_bytes().splitlines(keepends=True)
    log.write_bytes(b"".join(row for row in rows if json.loads(row)["type"] != "turn_ended"))
    ended = await side.land()
    assert ended.status == "unverified" and "was interrupted" in ended.reason and main.has("half.css")


async def test_a_catch_up_brings_all_of_the_other_side(harness, main, side, either_git):
    side.write({"a.txt": changed(two="theirs")})
    main.commit({"a.txt": changed(two="mine"), "committed.txt": "c\n"})
    main.write({"untracked.txt": "u\n"})
    await harness.turn("/catch-up", resume=side.session)
    assert side.has("committed.txt") and side.has("untracked.txt")
    assert b"<<<<<<< worktree\ntheirs\n=======\nmine\n>>>>>>> workspace\n" in side.read("a.txt")
    assert side.inspect().conflicts == ("a.txt",), "markers must not land"

    side.write({"a.txt": changed(two="both")})
    (main.path / "untracked.txt").unlink()
    await side.land()
    assert main.git("status", "--porcelain") == " M a.txt\n" and main.read("a.txt").decode() == changed(two="both")


async def test_an_undone_catch_up_leaves_the_conflict(harness, main, side):
    side.write({"a.txt": changed(two="theirs")})
    main.commit({"a.txt": changed(two="mine"), "more.txt": "more\n"})
    await harness.turn("/catch-up", resume=side.session)
    archive.restore(side.branch.places, Undo(), None)
    assert not side.has("more.txt") and side.inspect().conflicts == ("a.txt",)


async def test_a_deletion_is_handed_over_but_a_binary_conflict_stays(harness, main, side, either_git):
    side.write({"a.txt": changed(two="theirs"), "logo.png": b"\0theirs"})
    main.write({"logo.png": b"\0mine"})
    (main.path / "a.txt").unlink()
    await harness.turn("/catch-up", resume=side.session)
    assert "- a.txt" in harness.asked()[-1].news and side.inspect().conflicts == ("logo.png",)


async def test_a_merge_that_the_worktree_has_settled_but_not_committed_lands(main, side):
    side.commit({"a.txt": changed(two="theirs")})
    main.commit({"a.txt": changed(two="mine")})
    with pytest.raises(subprocess.CalledProcessError):
        side.git("merge", "main")
    assert side.inspect().conflicts == ("a.txt",)
    side.write({"a.txt": changed(two="both")})
    await side.land()
    assert main.read("a.txt").decode() == changed(two="both")


async def test_line_endings_and_filters_are_converted_as_git_does(harness, main):
    main.git("config", "core.autocrlf", "true")
    main.git("config", "core.safecrlf", "false")
    for direction in ("clean", "smudge"):
        main.git("config", f"filter.turn.{direction}", "tr a-z n-za-m")
    main.commit({".gitattributes": "*.secret filter=turn -text\n", "key.secret": LINES})
    side = await begin(harness)
    side.write({"a.txt": changed(two="theirs").replace("\n", "\r\n"), "key.secret": changed(two="theirs")})
    main.write({"a.txt": changed(ten="mine"), "key.secret": changed(ten="mine")})
    await side.land()
    both = changed(two="theirs", ten="mine")
    assert main.read("a.txt").decode() == both.replace("\n", "\r\n") and main.read("key.secret").decode() == both


async def test_a_file_lands_as_it_is_with_the_attributes_that_convert_it(main, side):
    for direction in ("clean", "smudge"):
        main.git("config", f"filter.turn.{direction}", "tr a-z n-za-m")
    side.write({".gitattributes": "*.secret filter=turn\n", "key.secret": "plain\n"})
    await side.land()
    assert main.read("key.secret") == b"plain\n"


async def test_a_repository_with_sha256_lands(harness):
    shutil.rmtree(harness.repo.path / ".git")
    harness.repo.git("init", "-q", "--object-format=sha256")
    harness.repo.commit({"a.txt": LINES})
    side = await begin(harness)
    for word in ("first", "second"):
        side.write({"a.txt": changed(two=word)})
        await side.land()
        assert harness.repo.read("a.txt").decode() == changed(two=word)


@pytest.mark.parametrize("mark", ["--assume-unchanged", "--skip-worktree"])
async def test_an_edit_that_git_was_told_to_overlook_is_kept(main, side, mark):
    main.git("update-index", mark, "a.txt")
    main.write({"a.txt": changed(ten="mine")})
    side.write({"a.txt": changed(two="theirs")})
    await side.land()
    assert main.read("a.txt").decode() == changed(two="theirs", ten="mine")


async def test_ignored_files_of_the_user_are_neither_overwritten_nor_deleted(harness, main, side):
    side.git("rm", "-q", "--cached", "a.txt")
    side.write({".gitignore": "a.txt\n", "mine.local": "theirs\n"})
    main.write({"mine.local": "mine\n"})
    assert side.inspect().conflicts == ("mine.local",)
    await harness.turn("/catch-up", resume=side.session)
    assert any("cannot be handed over: mine.local" in notice.text for notice in harness.last.all(ev.Notice))
    (side.path / "mine.local").unlink()
    assert side.inspect().paths == (".gitignore",)


async def test_a_file_too_large_for_a_snapshot_lands_and_one_too_large_to_undo_is_named(harness, main, monkeypatch):
    monkeypatch.setattr("sisyphus_agents.changes.snapshots.HUGE_BYTES", 1_000)
    monkeypatch.setattr(branch_merge, "CAPTURE_BYTES", 5_000)
    main.commit({"large.bin": "x" * 2_000, "vast.bin": "y" * 6_000})
    side = await begin(harness)
    side.git("rm", "-q", "large.bin", "vast.bin")
    side.write({"new-large.bin": "v" * 2_000, "new-vast.bin": "w" * 6_000})
    await side.land()
    assert main.git("status", "--porcelain") == " D large.bin\n?? new-large.bin\n"
    assert side.inspect().ignored == ("new-vast.bin", "vast.bin")


def add_submodule(harness):
    Repo(harness.root / "parts", {"p.txt": LINES, "q.txt": "q\n"})
    harness.repo.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", str(harness.root / "parts"))
    harness.repo.commit({})


async def test_the_files_of_a_submodule_are_merged_as_files(harness, main):
    add_submodule(harness)
    side = await begin(harness)
    assert side.inspect().loss_text == ""
    side.write({"parts/p.txt": changed(two="theirs")})
    main.write({"parts/p.txt": changed(ten="mine"), "parts/q.txt": "mine\n"})
    main.git("-C", "parts", "commit", "-qam", "Move on")
    main.commit({})
    side.git("merge", "-q", "main")
    await side.land()
    assert main.read("parts/p.txt").decode() == changed(two="theirs", ten="mine")
    assert main.git("-C", "parts", "status", "--porcelain") == " M p.txt\n"


def store_as_format_2(side, brought=()):
    """Leave what format 2 kept: a snapshot with its pin, and the landed files as the worktree has them now."""
    records = side.places.project_data / "branch-records"
    objects = side.branch.work.objects
    shutil.rmtree(records / "side.merges")
    (objects.home / "bases").mkdir(exist_ok=True)
    (objects.home / "bases/branch-side").write_text(Snapshot.decode((records / "side.base").read_bytes()).tree)
    record = json.loads((records / "side.json").read_bytes())
    versions = {path: objects.capture(side.path / path) for path in brought}
    record["brought"] = {path: version and [version.blob, version.mode] for path, version in versions.items()}
    if brought:
        record["landed_by"] = str(side.places.sessions / f"{record['landed_by']}.jsonl")
    (records / "side.json").write_text(json.dumps(record))


async def test_an_unlanded_worktree_of_format_2_lands(harness, main):
    add_submodule(harness)
    side = await begin(harness)
    side.write({"parts/p.txt": changed(two="theirs"), "new.txt": "new\n"})
    main.write({"parts/p.txt": changed(ten="mine")})
    store_as_format_2(side)
    await side.land()
    assert main.read("parts/p.txt").decode() == changed(two="theirs", ten="mine") and main.has("new.txt")


async def test_a_worktree_of_format_2_that_was_landed_brings_only_what_is_new(main, side):
    side.write({"a.txt": changed(two="first"), "scratch.txt": "junk\n"})
    await side.land()
    store_as_format_2(side, brought=("a.txt", "scratch.txt"))
    assert "landed" in [card.landing for card in cards.board(side.places)]
    (main.path / "scratch.txt").unlink()
    side.write({"a.txt": changed(two="second")})
    await side.land()
    assert main.read("a.txt").decode() == changed(two="second") and not main.has("scratch.txt")


async def test_a_landing_of_format_2_that_was_undone_can_be_made_again(side):
    side.write({"a.txt": changed(two="first"), "new.txt": "new\n"})
    await side.land()
    store_as_format_2(side, brought=("a.txt", "new.txt"))
    side.undo()
    assert side.inspect().paths == ("a.txt", "new.txt")


@pytest.mark.parametrize("drop", [("checkout", "-q", "."), ("stash", "-q"), ("stash", "-qu")])
@pytest.mark.sample(every=2)
async def test_a_landing_that_was_dropped_whole_can_be_made_again(main, side, drop):
    side.write({"a.txt": changed(two="first"), "new.txt": "new\n"})
    await side.land()
    main.git(*drop)
    await side.land()
    assert main.read("a.txt").decode() == changed(two="first") and main.has("new.txt")
    assert side.inspect().loss_text == ""


async def test_dropped_landings_come_back_with_later_work_and_then_count_once(main, side):
    for word in ("first", "second"):
        side.write({"a.txt": changed(two=word), "new.txt": f"{word}\n"})
        await side.land()
    main.git("stash", "-qu")
    main.commit({"other.txt": "other\n"})
    for word in ("third", "fourth"):
        side.write({"a.txt": changed(two=word)})
        await side.land()
        assert main.read("a.txt").decode() == changed(two=word) and main.read("new.txt") == b"second\n"


async def test_a_rejected_edit_and_a_reverted_commit_are_no_dropped_landing(harness, main):
    main.commit({"b.txt": "b\n"})
    side = await begin(harness)
    side.write({"a.txt": changed(two="first"), "b.txt": "rejected\n"})
    await side.land()
    main.git("checkout", "-q", "b.txt")
    assert (side.inspect().paths, side.inspect().withheld) == ((), ("b.txt",))
    main.git("commit", "-qam", "Take it")
    main.git("revert", "--no-edit", "HEAD")
    assert side.inspect().paths == ()


async def test_a_lone_rejected_edit_does_not_come_back_with_later_work(main, side):
    side.write({"a.txt": changed(two="rejected")})
    await side.land()
    main.git("checkout", "-q", "a.txt")
    side.write({"new.txt": "new\n"})
    assert side.inspect().paths == ("new.txt",)


async def test_a_filter_and_a_merge_driver_are_never_the_worktrees_copy(harness, main, either_git, tmp_path):
    main.git("config", "filter.turn.clean", "sh 0-filter.sh")
    main.git("config", "filter.turn.smudge", 'sh "$(git rev-parse --show-toplevel)"/0-filter.sh')
    main.git("config", "filter.turn.required", "true")
    main.git("config", "merge.both.driver", "sh 0-driver.sh '%A' %B")
    scripts = {"0-filter.sh": "tr a-z n-za-m\n", "0-driver.sh": 'cat "$2" >> "$1"\n'}
    attributes = "*.key filter=turn\n*.list merge=both\n"
    main.commit({".gitattributes": attributes, "+.key": "plain\n", "+.list": "", **scripts})
    side = await begin(harness)
    assert side.read("+.key") == b"plain\n"

    ran = tmp_path / "ran"
    side.write({name: f"touch {ran}\n{script}" for name, script in scripts.items()})
    side.write({"a.txt": changed(two="theirs"), "new.key": "theirs\n", "+.list": "theirs\n"})
    main.write({"a.txt": changed(two="mine"), "+.key": "mine\n", "+.list": "mine\n"})
    assert side.inspect().conflicts == ("a.txt",)
    await harness.turn("/catch-up", resume=side.session)
    assert side.read("+.key") == b"mine\n" and side.read("+.list") == b"theirs\nmine\n"
    assert not ran.exists() and not list(main.path.glob(".merge_file*"))


async def test_a_filter_that_reads_the_named_file_hides_no_work(harness, main):
    main.git("config", "filter.named.clean", "cat %f")
    main.commit({".gitattributes": "a.txt filter=named\n"})
    side = await begin(harness)
    side.write({"a.txt": changed(two="theirs")})
    assert side.inspect().paths == ("a.txt",)


async def test_a_file_of_lfs_that_has_grown_lands_whole(harness, main):
    if not shutil.which("git-lfs"):
        pytest.skip("git-lfs is not installed")
    main.git("lfs", "install", "--local")
    main.git("lfs", "track", "*.bin")
    main.commit({"data.bin": "small\n"})
    side = await begin(harness)
    side.write({"data.bin": LINES * 1000})
    await side.land()
    assert main.read("data.bin").decode() == LINES * 1000
