import pytest

from support.repo import Repo
from support.seen import Session
from support.turns import LINES

IGNORED = "*.db\n*.db-*\nuploads/\nold/\nstore/\nout/\n"


@pytest.fixture
async def new_session(tmp_path):
    """Makes sessions that all work in one repository."""
    repo, made = Repo(tmp_path / "repo", {"f.txt": LINES, "src/a.txt": "a\n", ".gitignore": IGNORED}), []

    def make():
        made.append(Session(repo.path))
        return made[-1]

    yield make
    for session in made:
        await session.bench.shell.close()
        session.journal.close()


@pytest.fixture
def session(new_session):
    return new_session()
