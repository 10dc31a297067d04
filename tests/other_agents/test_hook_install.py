"""Adding the hook to the user's settings, and taking it out."""

import json
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sisyphus_agents.config import json_text
from sisyphus_agents.config.layers import load
from sisyphus_agents.config.options import Options
from sisyphus_agents.features.hooks import settings as hook_settings
from sisyphus_tui.cli import main
from support.repo import Repo

OWN_HOOK = {"hooks": [{"type": "command", "command": "notify-send 'café ✓'"}]}
MINE = {"model": "opus", "permissions": {"allow": ["Bash(ls)"]}, "hooks": {"Stop": [OWN_HOOK]}, "ratio": 1.50}
FORMS = {
    "compact": json.dumps(MINE),
    "two spaces": json.dumps(MINE, indent=2, ensure_ascii=False) + "\n",
    "tabs, CRLF and a BOM": "\ufeff" + json.dumps(MINE, indent="\t").replace("\n", "\r\n") + "\r\n\r\n",
    "no hooks, a key twice": '{\n    "a": [1,2], "a": 1e400,\n\n    "b": "}"\n}',
    "empty": "{}\n",
}


@pytest.fixture
def file(clean_environment, tmp_path, monkeypatch):
    monkeypatch.chdir(Repo(tmp_path / "repo").path)
    (clean_environment / ".claude").mkdir()
    return clean_environment / ".claude/settings.json"


def commands(file, event):
    groups = json.loads(file.read_text("utf-8-sig"))["hooks"][event]
    return [handler["command"] for group in groups for handler in group["hooks"]]


@pytest.mark.parametrize("form", FORMS)
def test_the_users_file_comes_back_byte_for_byte(file, form):
    file.write_bytes(written := FORMS[form].encode())
    assert main(["hook", "install", "claude"]) == 0
    once = file.read_bytes()
    assert "hook run claude" in commands(file, "Stop")[-1] and len(commands(file, "UserPromptSubmit")) == 1
    assert (b"\r\n" in written) == (once.count(b"\r\n") == once.count(b"\n") > 0)
    assert main(["hook", "install", "claude"]) == 0 and file.read_bytes() == once
    assert main(["hook", "uninstall", "claude"]) == 0 and file.read_bytes() == written


def test_a_linked_private_file_stays_so_and_a_new_option_replaces_the_hook(file, tmp_path):
    (real := tmp_path / "dotfile.json").write_text(json.dumps(MINE))
    real.chmod(0o600)
    file.symlink_to(real)
    main(["hook", "install", "claude"])
    main(["hook", "install", "claude", "--review"])
    assert file.is_symlink() and real.stat().st_mode & 0o777 == 0o600
    assert ["--review" in command for command in commands(real, "Stop")] == [False, True]


@pytest.mark.parametrize(
    "text", ['{"a": 1,}', "// mine\n{}", "[]", '{"hooks": []}', '{"hooks": {"Stop": {}}}', "\udcff"], ids=ascii
)
def test_settings_that_cannot_be_read_are_named_and_left(file, text, capsys):
    file.write_bytes(written := text.encode(errors="surrogateescape"))
    assert main(["hook", "install", "claude"]) == 2 and file.read_bytes() == written
    assert str(file) in capsys.readouterr().err


def test_our_own_sessions_run_the_users_hooks_and_not_this_one(file, tmp_path):
    file.write_text(json.dumps(MINE))
    main(["hook", "install", "claude"])
    guards = hook_settings.load(load(Options(cwd=tmp_path / "repo")))
    assert [hook.command for hook in guards.hooks] == ["notify-send 'café ✓'"]


def test_codex_follows_its_home_and_the_command_imports_nothing_of_the_project(file, tmp_path, monkeypatch):
    monkeypatch.setenv("CODEX_HOME", str(tmp_path / "codex"))
    main(["hook", "install", "codex"])
    (tmp_path / "repo/argparse.py").write_text("raise SystemExit(9)")
    [command] = commands(tmp_path / "codex/hooks.json", "Stop")
    assert "systemMessage" in subprocess.check_output(command, shell=True, input="{}", text=True)


def test_a_projects_hook_blocks_nobody_who_lacks_the_program_or_has_an_old_one(file, tmp_path):
    main(["hook", "install", "claude", "--project"])
    [command] = commands(tmp_path / "repo/.claude/settings.json", "Stop")
    assert subprocess.call(command, shell=True, env={"PATH": str(tmp_path)}) == 0 and not file.exists()
    (tmp_path / "sisyphus").write_text("#!/bin/sh\nexit 2\n")
    (tmp_path / "sisyphus").chmod(0o755)
    assert subprocess.call(command, shell=True, env={"PATH": str(tmp_path)}) == 1


_TEXTS = st.text('a"\\,]}: é', max_size=4)
_VALUES = st.recursive(
    st.none() | st.integers() | _TEXTS, lambda inner: st.lists(inner) | st.dictionaries(_TEXTS, inner), max_leaves=6
)


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(st.dictionaries(_TEXTS, _VALUES, max_size=3), st.lists(_VALUES, max_size=3), st.sampled_from([None, 0, 2, "\t"]))
def test_json_is_edited_as_its_values_would_be(others, items, indent):
    document = {"list": items, **others}
    text = json.dumps(document, indent=indent)
    longer = json_text.appended(text, ("list",), {"new": [1]})
    assert json.loads(longer) == document | {"list": [*items, {"new": [1]}]}
    assert json_text.without(longer, ("list", len(items))) == text
    assert json.loads(json_text.without(text, ("list",))) == others
