import gc
import os
import socket
from collections import Counter

import pytest

from support import project_python

KEPT = ("PATH", "PYTEST_CURRENT_TEST", "PYTEST_XDIST_WORKER", "CI", "UPDATE_SNAPSHOTS")

# Git would start its upkeep after each commit.
GIT_CONFIG = """\
[user]
name = Test
email = test@example.com
[init]
defaultBranch = main
[maintenance]
auto = false
"""
# For the pytest of a test's project. These plugins are slow to load, or collect garbage at the end.
UNUSED_PLUGINS = ("hypothesispytest", "anyio", "asyncio", "platformdirs", "unraisableexception", "debugging")


def pytest_collection():
    """Loading the tests and their libraries makes many lasting objects, and next to no garbage."""
    gc.disable()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Of a slow table, `make test` runs only the first row and every nth after it."""
    rows_seen = Counter()
    for item in items:
        if sample := item.get_closest_marker("sample"):
            if rows_seen[item.function] % sample.kwargs["every"]:
                item.add_marker(pytest.mark.beyond_sample)
            rows_seen[item.function] += 1


def pytest_collection_finish():
    """The collector would walk all the loaded libraries again and again. A session's host spares itself that too."""
    gc.freeze()
    gc.set_threshold(100_000)
    gc.enable()


@pytest.fixture(autouse=True)
def clean_environment(tmp_path_factory, monkeypatch):
    """No test sees the real home, keys, keyring or git settings."""
    home = tmp_path_factory.mktemp("home")
    for name in [name for name in os.environ if name not in KEPT]:
        monkeypatch.delenv(name)
    (home / ".gitconfig").write_text(GIT_CONFIG)
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("SISYPHUS_HOME", str(home / "sisyphus"))
    monkeypatch.setenv("LANG", "C.UTF-8")
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("PYTHON_KEYRING_BACKEND", "keyring.backends.fail.Keyring")
    monkeypatch.setenv("PYTEST_ADDOPTS", " ".join(f"-p no:{name}" for name in UNUSED_PLUGINS))
    return home


@pytest.fixture
def light_python(clean_environment, monkeypatch):
    """For a test whose project runs pytest or unittest."""
    project_python.put_on_path(monkeypatch)


@pytest.fixture
def loopback_only(monkeypatch):
    """For code with default addresses of its own: any other address is refused before a packet leaves."""
    strays, resolve, connect = [], socket.getaddrinfo, socket.socket.connect

    def vet(host):
        if host not in ("127.0.0.1", b"127.0.0.1", "localhost", b"localhost", "::1"):
            strays.append(host)
            raise OSError(f"{host} is not loopback")

    def resolved(host, *args, **options):
        vet(host)
        return resolve(host, *args, **options)

    def connected(self, address):
        if isinstance(address, tuple):
            vet(address[0])
        return connect(self, address)

    monkeypatch.setattr(socket, "getaddrinfo", resolved)
    monkeypatch.setattr(socket.socket, "connect", connected)
    yield
    assert not strays


@pytest.fixture
async def harness(clean_environment, tmp_path, monkeypatch):
    from support.harness import KEY, Harness  # here, so that a test of one small part does not load the engine

    monkeypatch.setenv("TEST_MODEL_KEY", KEY)
    monkeypatch.setattr("sisyphus_agents.loop.requests.FIRST_DELAY", 0.01)
    harness = Harness(tmp_path)
    yield harness
    await harness.close()
    assert not harness.model.faults
