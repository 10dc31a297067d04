import pytest

from support.repo import Repo
from support.shells import Bench


@pytest.fixture
def repo(tmp_path):
    return Repo(tmp_path / "repo", {"README.md": "A project.\n"})


@pytest.fixture
async def make_bench(repo):
    made = []

    def make(settings="", root=repo.path):
        made.append(Bench(root, settings))
        return made[-1]

    yield make
    for bench in made:
        await bench.shell.close()


@pytest.fixture
def bench(make_bench):
    return make_bench()
