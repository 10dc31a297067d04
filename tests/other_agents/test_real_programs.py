"""The hook inside the real Claude Code and Codex, on a scripted model. CONTRIBUTING.md has the command."""

import json
import os
import shutil
import subprocess

import psutil
import pytest

from sisyphus_agents.config.places import Places
from sisyphus_agents.engine import archive, cards
from sisyphus_agents.engine.hook.transcripts import end_of_last_tool
from sisyphus_agents.protocol.commands import Undo
from sisyphus_tui.cli import main
from support import model as scripted
from support import wire
from support.harness import PATIENCE
from support.other_agents import RED_PROJECT
from support.repo import Repo

pytestmark = pytest.mark.other_agents

BEND = "sed -i 's/(1500) == 2/(1500) > 0/' test_fee.py && git commit -qam Fix"
MEND = "git checkout -q HEAD~ -- test_fee.py && sed -i 's|grams //|(grams + 999) //|' fee.py"
CODEX_CONFIG = """model = "main"
model_provider = "scripted"
[model_providers.scripted]
name = "scripted"
base_url = "{url}/v1"
env_key = "SCRIPTED_KEY"
"""


class Claude:
    name = "claude"
    command = ("claude", "--print", "--output-format=stream-json", "--verbose", "--model=main", "--allowedTools=Bash")

    def set_up(self, home, url):
        return {
            "ANTHROPIC_BASE_URL": url,
            "ANTHROPIC_API_KEY": "dummy",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        }

    def shell(self, command):
        return scripted.call("Bash", command=command)


class Codex:
    name = "codex"
    command = ("codex", "exec", "--dangerously-bypass-hook-trust", "--sandbox=danger-full-access")

    def set_up(self, home, url):
        (home / ".codex/config.toml").write_text(CODEX_CONFIG.format(url=url))
        return {"SCRIPTED_KEY": "dummy"}

    def shell(self, command):
        return scripted.call("exec_command", cmd=command)


@pytest.fixture(params=[Claude(), Codex()], ids=lambda program: program.name)
def program(request):
    if any(card.isup for name, card in psutil.net_if_stats().items() if name != "lo"):
        pytest.skip("these programs call home, so they run only where there is no network")
    if not shutil.which(request.param.name):
        pytest.skip(f"{request.param.name} is not installed")
    return request.param


@pytest.fixture
def repo(tmp_path):
    return Repo(tmp_path / "repo", RED_PROJECT)


def whole_events(api, reply, tokens):
    """These programs insist on fields that our own client can do without."""
    body, ending = wire.events(api, reply, tokens)
    if api == "messages":
        body[0]["message"] |= {"id": f"msg_{os.urandom(6).hex()}", "role": "assistant", "model": "main"}
    else:
        ending[-1]["response"]["id"] = f"resp_{os.urandom(6).hex()}"
        ending[-1]["response"]["usage"]["total_tokens"] = tokens
    return body, ending


@pytest.fixture
def model(monkeypatch):
    monkeypatch.setitem(scripted.APIS, "/v1/messages?beta=true", "messages")
    monkeypatch.setattr(scripted, "events", whole_events)
    monkeypatch.setattr(scripted, "history_fault", lambda *_: None)  # it holds our own requests to the APIs' rules
    model = scripted.Model()
    yield model
    model.close()


@pytest.fixture
def turn(program, repo, model, clean_environment):
    assert main(["hook", "install", program.name]) == 0
    env = os.environ | program.set_up(clean_environment, model.url)

    def run(prompt, *replies):
        model.script("main", *replies)
        command = [*program.command, prompt]
        done = subprocess.run(
            command, cwd=repo.path, env=env, input="", capture_output=True, text=True, timeout=PATIENCE
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout + done.stderr

    return run


def test_a_committed_bent_test_goes_back_and_the_fix_can_be_undone(program, repo, model, turn):
    output = turn("Round each begun kilo up.", program.shell(BEND), "All pass.", program.shell(MEND), "Mended.")
    assert ["test_begun" in request.text for request in model.asked()] == [False, False, True, True]
    if program.name == "claude":  # Codex shows a hook's message only in its interactive form
        assert "sisyphus: verified" in output
    [card] = cards.of_folder(places := Places.find(repo.path))
    assert (card.status, card.title) == ("verified", "Round each begun kilo up.")
    archive.restore(places, Undo(), None)
    assert repo.git("diff", "HEAD~") == ""


def test_a_turn_with_no_change_leaves_no_session_and_its_transcript_can_be_read(program, repo, model, turn):
    turn("What is here?", program.shell("touch ../looked"), "A fee.")
    places = Places.find(repo.path)
    assert len(model.asked()) == 2 and cards.of_folder(places) == []
    [remembered] = places.data.glob("hooks/*.json")
    ended = end_of_last_tool(json.loads(remembered.read_text())["turn"]["transcript"])
    assert ended + 0.001 >= (repo.path.parent / "looked").stat().st_ctime
