"""AGENTS.md, CLAUDE.md, their imports and Claude Code's rules."""

import os
from pathlib import Path

import pytest

from sisyphus_agents.config.layers import load
from sisyphus_agents.config.options import Options
from sisyphus_agents.loop.instructions import Instructions
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.workspace.secrets import Secrets
from support.model import call


def put(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)


@pytest.fixture
def root(tmp_path):
    (tmp_path / "project").mkdir()
    return (tmp_path / "project").resolve()


def finder(root, **options):
    config = load(Options(cwd=root, **options))
    return Instructions(config, Secrets(config), root)


def names(root, found):
    return [os.path.relpath(one.path, root) for one in found]


def test_they_come_from_the_root_down_each_once(root):
    (root / "a/b/c/d/e").mkdir(parents=True)
    put(root, dict.fromkeys(["../AGENTS.md", "AGENTS.md", "CLAUDE.md", ".env", "a/b/claude.md"], "Text."))
    put(root, {"CLAUDE.local.md": "Mine."})
    (root / "a/CLAUDE.md").symlink_to("../AGENTS.md")
    (root / "a/b/c/AGENTS.md").symlink_to(root.parent / "AGENTS.md")
    (root / "a/b/c/d/AGENTS.md").symlink_to(root / ".env")
    (root / "a/b/c/d/e/AGENTS.md").symlink_to("AGENTS.md")
    top = ["AGENTS.md", "CLAUDE.local.md"]
    assert names(root, finder(root).applying(root / "a/b/c/d/e/new")) == [*top, "a/b/claude.md"]
    assert names(root, finder(root).applying(root.parent)) == top


def test_a_project_imports_only_its_own_prose(root):
    put(root, dict.fromkeys(["deep.md", "code.md", ".env", "../outside.md"], "Text."))
    imports = "See @../style.md, not `@../code.md`, @../.env, @../../outside.md or @gone.md."
    put(root, {".claude/CLAUDE.md": imports, "style.md": "\ufeff@deep.md\r\n@.claude/CLAUDE.md"})
    one = finder(root)
    assert names(root, one.applying(root)) == [".claude/CLAUDE.md", "style.md", "deep.md"]
    assert [Path(text.split()[0]).name for text in one.unused] == [".env", "outside.md"] and not one.faults


def test_the_user_imports_any_text_but_a_secret(root):
    home = Path.home()
    imports = f"@style.md @./my\\ notes.txt @~/far.md @{home}/whole.md @~/.ssh/config @beside.md me@style.org"
    put(home, {"dotfiles/CLAUDE.md": imports, "dotfiles/beside.md": "F", ".ssh/config": "secret"})
    put(home, {".claude/style.md": "A @more/deep.md", ".claude/more/deep.md": "G", ".claude/my notes.txt": "B"})
    put(home, {"far.md": "C".encode("utf-16"), "whole.md": "D", ".claude/rules/tone.md": "H"})
    (home / ".claude/CLAUDE.md").symlink_to(home / "dotfiles/CLAUDE.md")
    assert "".join(one.text[0] for one in finder(root).applying(root)[1:]) == "ABCDFGH"


@pytest.mark.parametrize(
    "paths",
    [
        '\r\n  - "src/**/*.{ts,tsx}"\r\n  - lib',
        "\n  - lib/\n  - **/api/*.tsx",
        " src/**/*.{ts,tsx}, lib/**",
        ' ["src/api/*", "lib/**/*"]',
        " [lib/**, **/*.tsx]",
    ],
)
def test_a_rule_with_paths_applies_to_those_alone(root, paths):
    put(root, {".claude/rules/web/ts.md": f"---\npaths:{paths}\n---\nSCOPED", ".claude/rules/all.md": "ALWAYS"})
    one = finder(root)
    files = ("src/api/a.tsx", "lib/b/c.py", "src/a.py")
    texts = [[rule.text for rule in one.applying((root / name).parent, root / name)] for name in files]
    assert texts == [["ALWAYS", "SCOPED"], ["ALWAYS", "SCOPED"], ["ALWAYS"]] and not one.faults


async def test_a_rule_arrives_once_when_its_file_is_first_touched(harness):
    harness.repo.write({".claude/rules/py.md": "---\npaths: '*.py'\n---\nSCOPED", "a.py": "", "b.py": ""})
    harness.script("main", *(call("read", path=name) for name in ("README.md", "a.py", "b.py")))
    await harness.turn(trust=True)
    assert [one.text.count("SCOPED") for one in harness.asked()] == [0, 0, 1, 1]


@pytest.mark.parametrize(
    ("content", "sent", "warning"),
    [
        ("Écrivez bien.\r\n".encode("utf-16"), "Écrivez bien.", ""),
        ("Be brief.\nÉcrivez bien.".encode("cp1252"), "AGENTS.md is not UTF-8", "not UTF-8, first at line 2"),
        ("Écrivez bien.".encode("utf-16-le"), "", "is not read: it is not UTF-8"),
        (b"words " * 10_000 + b"MIDDLE" + b" words" * 5000, "MIDDLE", ""),
        (b"words " * 30_000, "for the rest", "too long for the window"),
    ],
    ids=["utf-16", "cp1252", "no mark", "long", "too long"],
)
async def test_they_arrive_as_written_or_the_user_hears_why(harness, content, sent, warning):
    harness.repo.write({"AGENTS.md": content})
    harness.script("main", call("read", path="README.md"))
    await harness.turn()
    assert sent in harness.asked()[0].text and "\\u0000" not in harness.asked()[0].text
    assert [warning in one.text for one in harness.last.all(ev.Notice)] == [True] * bool(warning)


async def test_a_set_up_in_claude_config_dir_is_used(harness, tmp_path, monkeypatch):
    files = {"CLAUDE.md": "@style.md", "style.md": "Say QUINCE.", "agents/notes.md": "No agent."}
    files |= {"settings.json": '{"permissions": {"deny": ["Read(*.sql)"]}}', "commands/go.md": "Go on."}
    put(tmp_path / "work-claude", files)
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path / "work-claude"))
    harness.repo.write({"a.sql": "hush"})
    harness.script("main", call("read", path="a.sql"))
    driver = await harness.open(preset="standard")
    await driver.turn("/go")
    sent = harness.asked()[-1].text
    assert "Say QUINCE." in sent and "Go on." in sent and "hush" not in sent and not driver.all(ev.Notice)
