import os

import pytest

KEPT = ("PATH", "PYTEST_CURRENT_TEST", "PYTEST_XDIST_WORKER", "CI", "UPDATE_SNAPSHOTS")


@pytest.fixture(autouse=True)
def clean_environment(tmp_path_factory, monkeypatch):
    """No test sees the real home, keys, keyring or git settings."""
    home = tmp_path_factory.mktemp("home")
    for name in [name for name in os.environ if name not in KEPT]:
        monkeypatch.delenv(name)
    (home / ".gitconfig").write_text("[user]\nname = Test\nemail = test@example.com\n[init]\ndefaultBranch = main\n")
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("SISYPHUS_HOME", str(home / "sisyphus"))
    monkeypatch.setenv("LANG", "C.UTF-8")
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("PYTHON_KEYRING_BACKEND", "keyring.backends.fail.Keyring")
    return home
