"""The tables and examples of docs/usage.md are true."""

import re
import tomllib
from pathlib import Path

from sisyphus_tui.app.application import SisyphusApp
from sisyphus_tui.app.commands.table import COMMANDS
from sisyphus_tui.app.key_groups import all_keys
from sisyphus_tui.app.keys import checked, display
from sisyphus_tui.app.themes import load_themes

PAGE = (Path(__file__).parents[2] / "docs/usage.md").read_text("utf-8")
KEYS_EXAMPLE, THEME_EXAMPLE = re.findall(r"```toml\n(.*?)```", PAGE, re.DOTALL)


def test_keys():
    keys = all_keys(SisyphusApp)
    listed = {id: (key, does) for key, does, id in re.findall(r"^\| (.+) \| (.+) \| `(\w+\.\w+)` \|$", PAGE, re.M)}
    assert listed == {id: (display(one.key), one.tooltip or one.description) for id, one in keys.items()}
    assert not checked(tomllib.loads(KEYS_EXAMPLE)["keys"], keys)[1]
    assert not checked({id: one.key for id, one in keys.items()}, keys)[1]


async def test_commands(harness):
    listed = dict(re.findall(r"^\| `/([\w-]+)[^`]*` \| (.+) \|$", PAGE, re.M))
    engines = {choice.name for choice in (await harness.open()).session.listing("slashes")}
    assert set(listed) == set(COMMANDS) | engines
    assert all(listed[name] == slash.description for name, slash in COMMANDS.items())


def test_themes(tmp_path):
    listed = dict(re.findall(r"^\| `([\w-]+)` \| (.+) \|$", PAGE.partition("## Themes")[2], re.M))
    assert listed == load_themes(tmp_path).descriptions
    (tmp_path / "own.toml").write_text(THEME_EXAMPLE)
    assert "own" in load_themes(tmp_path).by_name
