"""Layers of settings, as users really save them."""

import pytest
from msgspec.structs import replace

from sisyphus_agents.config.layers import load
from sisyphus_agents.config.options import Options
from sisyphus_agents.config.schema import McpServer
from sisyphus_agents.config.sources import save_choice
from sisyphus_agents.config.trust import trust
from sisyphus_agents.protocol.errors import UsageError

WRITTEN = '# my own words\ntheme = "light"\n\n[checks]\ntests = "pytest"\n'


@pytest.fixture
def options(tmp_path):
    for folder in ("home", "project/.sisyphus"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "home/config.toml").write_text(WRITTEN)
    return Options(cwd=tmp_path / "project", home=tmp_path / "home")


def test_a_bom_and_crlf_change_nothing_and_utf16_is_named(options):
    clean = load(options).settings
    (options.home / "config.toml").write_bytes(WRITTEN.replace("\n", "\r\n").encode("utf-8-sig"))
    assert load(options).settings == clean
    (options.home / "config.toml").write_bytes(WRITTEN.encode("utf-16"))
    with pytest.raises(UsageError, match="not UTF-8"):
        load(options)


def test_a_choice_in_the_app_leaves_the_file_alone_and_holds_until_that_key_is_edited(options):
    save_choice(load(options).places, ("theme",), "chosen")
    assert load(options).settings.theme == "chosen" and (options.home / "config.toml").read_text() == WRITTEN
    (options.home / "config.toml").write_text(WRITTEN.replace("light", "edited"))
    assert load(options).settings.theme == "edited"


def test_a_projects_settings_wait_for_trust(options):
    (options.cwd / ".sisyphus/config.toml").write_text('[checks]\nlint = "ruff"\n')
    config = load(options)
    assert (list(config.settings.checks), config.ignored) == (["tests"], (".sisyphus",))
    trust(config.places)
    assert list(load(options).settings.checks) == ["tests", "lint"]


def test_an_editors_servers_lie_under_the_users_own(options):
    (options.home / "config.toml").write_text('[mcp.both]\nurl = "http://127.0.0.1/own"\n[mcp.tuned]\nread_only = true')
    offered = {name: McpServer(command="theirs") for name in ("new", "both", "tuned")}
    assert load(replace(options, mcp=offered)).settings.mcp == {
        "new": McpServer(command="theirs"),
        "both": McpServer(url="http://127.0.0.1/own"),
        "tuned": McpServer(command="theirs", read_only=True),
    }
