from pathlib import Path

import pytest

from sisyphus_agents.workspace.secrets import Secrets
from support.shells import configured


@pytest.mark.parametrize(
    "name", [".env", "api/.ENV.Local", "~/.ssh/id", "~/.AWS/config", "~/.netrc", "~/sisyphus/keys.toml"]
)
def test_secret_by_name_and_behind_a_link(tmp_path, name):
    secrets, path = Secrets(configured(tmp_path)), tmp_path / Path(name).expanduser()
    (tmp_path / "link").symlink_to(path)
    assert secrets.is_secret(path) and secrets.is_secret(tmp_path / "link")


@pytest.mark.parametrize(
    "name", [".env.example", ".env.local.sample", ".envrc", "env", ".env", ".env/bin/x", "~/.sshx"]
)
def test_not_secret(tmp_path, name):
    (tmp_path / ".env").mkdir()
    assert not Secrets(configured(tmp_path)).is_secret(tmp_path / Path(name).expanduser())


def test_settings_open_a_secret_but_never_our_keys(tmp_path):
    config = configured(tmp_path, '[sandbox]\nread = [".env.test", "~/sisyphus"]')
    secrets = Secrets(config)
    assert not secrets.is_secret(tmp_path / ".env.test")
    assert secrets.is_secret(tmp_path / ".env") and secrets.is_secret(config.places.key_file)


def test_variables(tmp_path, monkeypatch):
    keys = {"OPENAI_API_KEY": "dummy-12345", "COPY": "Bearer dummy-12345"}
    hidden = {"GH_TOKEN": "a", "PGPASSWORD": "b", "AWS_SECRET_ACCESS_KEY": "c", "DB": "postgres://me:pw@db/x"}
    plain = {"TOKENIZERS_PARALLELISM": "1", "KEYBOARD": "us", "GIT_AUTHOR_NAME": "x", "MY_TOKEN": "d", "PWD": "/"}
    for name, value in (keys | hidden | plain).items():
        monkeypatch.setenv(name, value)
    secrets = Secrets(configured(tmp_path, '[sandbox]\nenv = ["MY_TOKEN", "OPENAI_API_KEY"]'))
    ours = (keys | hidden | plain).keys()
    assert secrets.environment(False).keys() & ours == plain.keys()
    assert secrets.environment(True).keys() & ours == (plain | hidden).keys()
