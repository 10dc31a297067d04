"""Which lines of a file a commit takes, where the user and the session have both changed it."""

import random

import pytest

from sisyphus_agents.changes.objects import Objects
from sisyphus_agents.config.places import Places
from sisyphus_agents.engine.shipping.contents import contents_of
from sisyphus_agents.protocol.files import FileEdit
from sisyphus_agents.review.stored import Stored
from support.repo import Repo


class Desk:
    def __init__(self, path):
        self.rows = [f"row {number}" for number in range(30)]
        self.repo = Repo(path, {"rows.txt": self.text(self.rows)})
        self.objects = Objects(Places.find(path))
        self.objects.prepare()
        self.work = {}

    def text(self, rows):
        return "".join(f"{row}\n" for row in rows)

    def user(self, number, row):
        self.rows[number] = row
        self.repo.write({"rows.txt": self.text(self.rows)})

    def agent(self, number, row):
        self.record("rows.txt", lambda: self.user(number, row))

    def record(self, path, change):
        before = self.objects.capture(self.repo.path / path)
        change()
        after = self.objects.capture(self.repo.path / path)
        self.work.setdefault(path, []).append(FileEdit(path, before, after, "main", "tool"))

    def contents(self):
        return contents_of(Stored(self.repo.path, self.objects), self.work, lambda path: path.name == ".env")

    def committed_rows(self):
        text = self.repo.git("cat-file", "blob", self.contents().entries["rows.txt"].blob)
        return [row for row in text.splitlines() if not row.startswith("row")]


@pytest.fixture
def desk(tmp_path):
    return Desk(tmp_path / "repo")


@pytest.mark.parametrize("seed", range(3))
def test_in_any_order_of_edits_the_commit_has_the_agents_rows_and_none_of_the_users(desk, seed):
    chance = random.Random(seed)
    agents = {}
    for step in range(8):
        if step == 3 or chance.random() < 0.5:
            number = chance.randrange(0, 30, 6)
            agents[number] = f"agent {step}"
            desk.agent(number, agents[number])
        else:
            desk.user(chance.randrange(3, 30, 6), f"user {step}")
    assert desk.committed_rows() == [agents[number] for number in sorted(agents)]


def test_the_users_mending_of_the_agents_row_goes_along_and_their_other_rows_do_not(desk):
    desk.agent(2, "PLUM DEBUG")
    desk.user(2, "PLUM")
    desk.user(20, "mine")
    desk.agent(10, "SLOE")
    contents = desk.contents()
    assert desk.committed_rows() == ["PLUM", "SLOE"] and contents.amended == contents.left_out == ["rows.txt"]


def test_work_on_the_users_uncommitted_rows_is_named(desk):
    desk.user(2, "mine")
    desk.agent(2, "mine, improved")
    assert desk.contents().entangled == ["rows.txt"]


def test_putting_back_what_was_committed_is_a_change(desk):
    desk.agent(2, "PLUM")
    desk.repo.commit({})
    assert desk.contents().entries == {}
    desk.agent(2, "row 2")
    assert desk.committed_rows() == []


def test_new_deleted_and_secret_files(desk):
    desk.record("rows.txt", (desk.repo.path / "rows.txt").unlink)
    for path in ("caf\udce9 *.txt", ".env"):
        desk.record(path, lambda path=path: desk.repo.write({path: "a\r\n"}))
    contents = desk.contents()
    assert {path: bool(entry) for path, entry in contents.entries.items()} == {
        "rows.txt": False,
        "caf\udce9 *.txt": True,
    }
    assert (contents.withheld, contents.left_out) == ([".env"], [])
