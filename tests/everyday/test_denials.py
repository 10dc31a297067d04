"""A check that fails is `failed`, one that was stopped is `unverified`, and neither shows a secret unasked."""

import json
import shutil
import socket
from pathlib import Path

import pytest

from sisyphus_agents.protocol.proof import GREEN
from support.harness import write
from support.model import call

PYTEST, UNITTEST = "python3 -B -m pytest -q", "python3 -B -m unittest"
OUTSIDE = "open(os.path.expanduser('~/out'), 'w')"
LOADS_ENV = "if os.path.isfile('.env'): os.environ.update([open('.env').read().strip().split('=')])"

pytestmark = pytest.mark.usefixtures("sandbox", "light_python")


def checked_by(user, command, *bodies):
    tests = "".join(f"    def test_{n}(self):\n        {body}\n" for n, body in enumerate(bodies))
    header = f"import os, socket, unittest, unittest.mock\n{LOADS_ENV}\nclass T(unittest.TestCase):\n"
    user.repo.commit({"test_a.py": header + tests})
    user.harness.config = f"[checks]\ntests = {json.dumps(command)}"


@pytest.mark.parametrize("runner", [PYTEST, UNITTEST], ids=["pytest", "unittest"])
@pytest.mark.parametrize(
    "bodies",
    [
        ["raise OSError(30, 'Read-only file system')"],
        ["unittest.mock.Mock(side_effect=OSError(101, 'Network is unreachable'))()"],
        ["print('retry: Network is unreachable')", "assert 1 == 2"],
        [OUTSIDE, "assert 1 == 2"],
        ["APP_TOKEN"],
    ],
    ids=["raised", "mocked", "logged", "beside a denial", "name error"],
)
@pytest.mark.sample(every=2)
async def test_a_failure_is_not_taken_for_a_denial(user, monkeypatch, runner, bodies):
    monkeypatch.setenv("APP_TOKEN", "hush")
    checked_by(user, runner, *bodies)
    await user.turn(write("a.py", "x = 1\n"))
    assert (user.status, user.asked) == ("failed", [])


@pytest.mark.parametrize(
    "body",
    [OUTSIDE, "os.environ['APP_TOKEN']", "os.environ['DATABASE']", "open('.env')"],
)
@pytest.mark.sample(every=2)
async def test_a_stopped_check_asks_and_then_passes(user, monkeypatch, body):
    monkeypatch.setenv("APP_TOKEN", "hush")
    checked_by(user, UNITTEST, body)
    user.repo.write({".env": "DATABASE=local\n"})
    await user.turn(write("a.py", "x = 1\n"))
    assert user.status == "unverified" and len(user.asked) == 1
    assert ("your secrets" in user.asked[0]) == ("env" in body)
    await user.turn(write("b.py", "x = 1\n"), answer="project")
    assert user.status in GREEN and len(user.asked) == 1
    await user.open()
    await user.turn(write("c.py", "x = 1\n"))
    assert user.status in GREEN and user.asked == []


async def test_a_check_that_is_refused_its_port_asks_once_and_names_the_setting(user):
    with socket.create_server(("127.0.0.1", 0)) as server:
        checked_by(user, UNITTEST, f"socket.create_connection({server.getsockname()!r})")
        await user.turn(write("a.py", "x = 1\n"))
        assert user.status == "unverified" and len(user.asked) == 1
        assert f"ports = [{server.getsockname()[1]}]" in user.harness.last.evidence.proof.reason


@pytest.mark.skipif(not shutil.which("node"), reason="node is not installed")
@pytest.mark.parametrize(
    ("body", "status"),
    [("require('assert').equal(1, 2)", "failed"), ("require('fs').writeFileSync('../out', '')", "unverified")],
)
async def test_a_title_is_no_denial(user, body, status):
    user.repo.commit({"a.test.js": f"require('node:test')('EROFS: read-only file system', () => {{ {body} }});\n"})
    user.harness.config = '[checks]\ntests = "node --test"'
    assert (await user.turn(write("a.js", "0;\n"))).status == status


async def test_leaving_the_sandbox_shows_no_secret(user, monkeypatch):
    monkeypatch.setenv("APP_TOKEN", "hush-1")
    look = "touch ../made; cat .env ~/.ssh/id ~/.npmrc $SISYPHUS_HOME/keys.toml /proc/*/environ; env; false"
    user.repo.write({"look.sh": look, ".env": "A=hush-2", Path.home() / ".ssh/id": "hush-3"})
    user.repo.write({Path.home() / ".npmrc": "hush-4", user.harness.home / "keys.toml": "# hush-5"})
    await user.open(allow=("sh look.sh",))
    await user.turn(*[call("bash", command="sh look.sh", unsandboxed=True)] * 2)
    assert user.repo.has("../made") and "hush" not in user.shown and len(user.asked) == 1
    assert "with your secrets" in user.asked[0]


async def test_history_shows_no_secret(user):
    user.repo.commit({".env": "A=hush-1\n", "old/.env.local": "A=hush-2\n", ".env.example": "A=plain\n"})
    user.repo.git("rm", "-rq", "old")
    user.repo.commit({".env": "A=hush-3\n"})
    await user.turn("git show", "git log -p | grep A=", "git grep A= HEAD~", "git show HEAD~:old/.env.local")
    assert "hush" not in user.shown and "+A=plain" in user.shown and len(user.asked) == 1
    await user.turn("git show --text", "git archive HEAD | tar xO")
    assert "hush" not in user.shown and len(user.asked) == 2


async def test_a_hidden_folder_swallows_no_write(user):
    (Path.home() / ".ssh").mkdir()
    user.repo.write({"keygen.sh": "echo key > ~/.ssh/new"})
    await user.turn(*[call("bash", command="sh keygen.sh", unsandboxed=True)] * 2, answer="session")
    assert [result.ok for result in user.results] == [False, True] and (Path.home() / ".ssh/new").exists()
