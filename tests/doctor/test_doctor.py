import os
import socket
import subprocess

import pytest

from sisyphus_agents.engine.doctor import examine
from sisyphus_tui.cli import main
from support.harness import KEY
from support.mcp_server import table


async def findings(harness, level, **options):
    return [f"{one.topic}: {one.text}" async for one in examine(harness.options(**options)) if one.level == level]


def test_a_sound_set_up_has_no_faults_and_costs_nothing(harness):
    harness.script("main")
    harness.config = '[categories.quick]\nmodel = "local/mian"\n' + table()
    harness.repo.write({".mcp.json": "{"})
    ran = harness.sisyphus("doctor")
    assert ran.code == 0 and not harness.asked() and not ran.stderr
    for part in ("local/main is offered", "Did you mean main?", "box: connected, 12 tools", "not trusted", "No faults"):
        assert part in ran.stdout


def test_a_faulty_config_is_a_finding(harness):
    harness.config = "them = 1"
    ran = harness.sisyphus("doctor")
    assert ran.code == 1 and "did you mean theme?" in ran.stdout and "1 fault to mend" in ran.stdout


async def test_each_fault_is_named_with_no_secret(harness, monkeypatch):
    monkeypatch.setenv("DB_TOKEN", "db-token-123")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        provider = f'api = "openai-chat"\nbase_url = "http://127.0.0.1:{closed.getsockname()[1]}/v1"'
        harness.config = f"""
            delegation.models = ["down/a", "keyless/b"]
            [providers.down]\n{provider}\napi_key_env = "TEST_MODEL_KEY"
            [providers.keyless]\n{provider}\napi_key_env = "ABSENT_KEY"
            [mcp.db]\ncommand = "sh"\nargs = ["-c", "echo bad token ${{DB_TOKEN}} >&2"]
        """
        harness.repo.write({".sisyphus/agents/bad.md": "+++\ndescription = 1\n+++", ".claude/settings.json": "{"})
        said = await findings(harness, "fault", trust=True)
    parts = ("bad.md", "settings.json", "Cannot connect", "Set ABSENT_KEY", "db: has stopped (bad token [hidden])")
    for part, line in zip(parts, said, strict=True):
        assert part in line and KEY not in line


async def test_missing_programs_come_with_their_remedy(harness, monkeypatch):
    monkeypatch.setenv("PATH", str(harness.root))
    notes = "\n".join(await findings(harness, "note"))
    assert "Install git" in notes and ("Install bubblewrap" in notes or os.uname().sysname != "Linux")


async def test_a_home_that_cannot_be_written(harness):
    (harness.home / "data").write_text("in the way")
    assert any(line.startswith("home: Cannot write") for line in await findings(harness, "fault"))


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("doc", "doctor"),
        ("--dem", "--demo"),
        ("exec --approve", "--approve-plan"),
        ("exec --permissions w", "workspace"),
    ],
)
def test_bash_completes(capsys, line, offered):
    assert main(["completion", "bash"]) == 0
    ask = f"COMP_WORDS=(sisyphus {line}); COMP_CWORD={len(line.split())}; _shtab_sisyphus; echo ${{COMPREPLY[@]}}"
    done = subprocess.run(["bash"], input=f"{capsys.readouterr().out}\n{ask}", capture_output=True, text=True)
    assert done.stdout.split() == [offered]


@pytest.mark.parametrize("shell", ["zsh", "fish"])
def test_other_shells_get_the_commands_and_options(capsys, shell):
    assert main(["completion", shell]) == 0
    script = capsys.readouterr().out
    assert "doctor" in script and "dry-run" in script


async def test_what_a_claude_code_set_up_has_in_vain_is_listed_by_name(harness, clean_environment):
    settings = '{"env": {"A": "a-value"}, "permissions": {"allow": ["Read"], "deny": ["Edit"]}, "hooks": {}}'
    files = {
        "AGENTS.md": b"caf\xe9",
        "CLAUDE.md": "Something else.",
        "../CLAUDE.local.md": "For all my projects.",
        ".claude/settings.json": settings,
        ".claude/commands/go.md": "---\ndescription: Go.\nallowed-tools: Bash\nmodel: haiku\n---\nGo.",
        ".claude/agents/scout.md": "---\ndescription: S.\ntools: Read, Teleport\nmodel: haiku\nmemory: user\n---\nS.",
        ".claude/output-styles/terse.md": "Terse.",
    }
    harness.repo.write(files)
    (clean_environment / ".claude.json").write_text('{"mcpServers": {"db": {"env": {"K": "a-value"}}}}')
    found = [one async for one in examine(harness.options(trust=True))]
    listed = "\n".join(one.text for one in found if one.topic == "unused")
    for part in (
        "CLAUDE.md is not read",
        "CLAUDE.local.md is not used",
        "settings.json: not used: env, permissions.allow.",
        "go.md: not used: allowed-tools, model.",
        "scout.md: not used: memory, model haiku (write PROVIDER/MODEL), the tool Teleport.",
        "the MCP server db",
        "output-styles is not used",
    ):
        assert part in listed
    assert "a-value" not in listed and any("AGENTS.md is not UTF-8" in one.text for one in found)
