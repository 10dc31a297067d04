"""`sisyphus exec` and its kin, as processes."""

import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from sisyphus_tui.cli import main
from support.harness import KEY, delegate, intent, wait_until, write
from support.model import Cut, Failure, call


@pytest.fixture
def cli(harness, monkeypatch, capsys):
    """Runs a command that makes no request in this process, which is quicker."""

    def run(*args):
        harness.options()
        monkeypatch.chdir(harness.repo.path)
        try:
            with open(os.devnull) as nothing:
                monkeypatch.setattr("sys.stdin", nothing)
                code = main(args)
        except SystemExit as stop:
            code = stop.code
        return code, *capsys.readouterr()

    return run


def test_the_answer_goes_to_stdout_and_progress_to_stderr(harness):
    harness.script("main", call("read", path="README.md"), "Small. \x1b]2;title\x07")
    ran = harness.sisyphus("exec", "-", stdin="\ufeffFROM-STDIN")
    assert (ran.code, ran.stdout) == (0, "Small. \n") and "read README.md" in ran.stderr
    assert "FROM-STDIN" in harness.asked()[0].news and "\ufeff" not in harness.asked()[0].news


def test_json_events_end_with_the_result(harness):
    harness.config = 'review = "off"\n[models."local/main"]\ninput_price = 0\noutput_price = 10000'
    harness.script("main", [intent(), write("a")], "One\u2028two")
    ran = harness.sisyphus("exec", "--json", "--require-verified", "Go.")
    types = [json.loads(line)["type"] for line in ran.stdout.splitlines()]
    assert {"turn_started", "tool_finished", "files_changed"} < set(types) and types[-1] == "result"
    assert (ran.code, ran.result["status"], ran.result["text"]) == (3, "unverified", "One\u2028two")
    assert ran.result["cost_usd"] == 2


def test_a_wrong_key_is_an_error_that_says_where_to_look(harness):
    harness.script("main", then=Failure(401, "Incorrect API key."))
    ran = harness.sisyphus("exec", "Go.")
    assert ran.code == 1 and "TEST_MODEL_KEY" in ran.stderr and KEY not in ran.stderr


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_interrupts_and_the_session_is_locked_until_then(harness, how):
    harness.script("main", call("bash", command="touch begun; sleep 600"))
    child = harness.start(
        "exec", "--json", "--preset", "standard", "--permissions", "full", "Go.", stdin=subprocess.DEVNULL
    )
    wait_until(lambda: harness.repo.has("begun"))
    second = harness.sisyphus("exec", "--continue", "Me too.")
    child.send_signal(how)
    assert json.loads(child.communicate()[0].splitlines()[-1])["status"] == "interrupted"
    assert (child.returncode, second.code) == (130, 2) and "another process" in second.stderr


def test_it_works_and_says_so_without_the_git_program(harness, tmp_path):
    (tmp_path / "bin").mkdir()
    harness.script("main", write("a"))
    ran = harness.sisyphus("exec", "--preset", "standard", "Go.", env=os.environ | {"PATH": str(tmp_path / "bin")})
    assert ran.code == 0 and harness.repo.has("a") and "Install git" in ran.stderr


@pytest.mark.parametrize(
    ("config", "args", "told"),
    [
        ("[limits]\nlanse = 2", [], "config.toml: limits.lanse: unknown key; did you mean lanes?"),
        ("[limits]\nlanes = 'many'", [], "config.toml: limits.lanes: Input should be a valid integer"),
        ("[limits]\npreset = 'chat'", [], "belongs in another table"),
        ("preset = ", [], "config.toml is not valid TOML"),
        ("[agents.explore]\nmodel = 'lokal/x'", [], "config.toml: agents.explore.model: no provider"),
        ("", ["--preset", "nope"], "Use one of sisyphus"),
        ("", ["--model", "gpt"], "PROVIDER/MODEL"),
        ("", ["--model", "anthropic/claude-opus-5"], "Set ANTHROPIC_API_KEY"),
        ("", ["--continue"], "no session to continue"),
        ("", ["--resume", "../x"], "has no session"),
        ("", ["--max-cost", "nan"], "not an amount"),
    ],
)
def test_bad_usage_is_one_clear_message_and_no_request(harness, cli, config, args, told):
    harness.config = config
    code, _, stderr = cli("exec", *args, "Go.")
    assert code == 2 and told in stderr and not harness.asked()


def test_a_home_that_cannot_be_written_is_named(harness, cli):
    (harness.home / "data").write_text("in the way")
    code, _, stderr = cli("exec", "Go.")
    assert code == 2 and "SISYPHUS_HOME" in stderr


async def test_sessions_are_listed_past_a_damaged_one_and_a_cut_one_opens(harness, cli):
    for title in ("GOOD", "CUT", "ZEROED"):
        await harness.turn(title)
    good, cut, zeroed = (harness.home.glob(f"data/sessions/*/{one.session.id}.jsonl") for one in harness.drivers)
    cut, zeroed = next(cut), next(zeroed)
    cut.write_bytes(cut.read_bytes()[:-15])
    zeroed.write_bytes(bytes(zeroed.stat().st_size))
    code, stdout, stderr = cli("sessions", "--json")
    assert code == 0 and [one["title"] for one in json.loads(stdout)] == ["CUT", "GOOD"] and zeroed.stem in stderr
    assert next(good).stem in cli("sessions")[1]
    assert (await harness.turn(latest=True)).status == "answered" and "CUT" in harness.asked()[-1].text


async def test_an_export_has_lanes_and_evidence(harness, cli):
    harness.config = '[checks]\nsmoke = "true"'
    harness.script("implementer", write("a.md", "```\nfence\n```\n"), "LANE-REPORT")
    harness.script("main", [intent(), delegate("implementer", background=False)], "THE-ANSWER")
    await harness.turn("THE-PROMPT")
    code, text, _ = cli("export", harness.last.session.id)
    assert code == 0 and text.startswith("# THE-PROMPT")
    for part in ("THE-ANSWER", "## Lane implementer-1", "LANE-REPORT", "````diff", "smoke (`true`): passed"):
        assert part in text


def test_undo_and_redo_list_what_they_did(harness, cli):
    harness.script("main", call("bash", command="echo x > made.txt; rm README.md"))
    harness.sisyphus("exec", "--preset", "standard", "--permissions", "full", "Go.")
    harness.repo.write({"later.txt": "mine"})
    assert "made.txt" in cli("undo")[1] and harness.repo.git("status", "--porcelain") == "?? later.txt\n"
    assert cli("undo")[0] == 2
    assert cli("redo")[0] == 0 and harness.repo.has("made.txt") and not harness.repo.has("README.md")


def test_the_roster_commands_need_no_model(cli):
    assert len(cli("presets")[1].splitlines()) >= 15
    listed = [line.split()[0] for line in cli("--preset", "minimal", "tools")[1].splitlines()]
    assert sorted(listed) == ["str_replace_editor", "terminal"]
    assert "for 2 tools" in cli("prompt", "--preset", "minimal")[1]
    assert cli("--version")[1].startswith("sisyphus-tui ")


def test_the_debug_log_has_requests_retries_calls_and_statuses_and_no_content(harness):
    harness.script("main", Failure(500, "PRIVATE"), [intent(), write("PRIVATE", "PRIVATE")], "PRIVATE")
    harness.sisyphus("exec", "--debug", str(path := harness.root / "debug.log"), "PRIVATE")
    log = path.read_text()
    assert all(told in log for told in ("model=local/main", "attempt=1", "name=write", "status=unverified"))
    assert "PRIVATE" not in log and KEY not in log


@pytest.mark.skipif(sys.platform != "linux", reason="it watches the signal mask in /proc")
def test_a_signal_while_the_engine_loads_still_gives_the_result(harness):
    harness.script("main", Cut("", silent=True))

    def heed_hang_ups():
        """Under nohup the command would leave SIGHUP alone, and that signal is what shows how far it has come."""
        signal.signal(signal.SIGHUP, signal.SIG_DFL)

    child = harness.start("exec", "--json", "Go.", stdin=subprocess.DEVNULL, preexec_fn=heed_hang_ups)

    def holds_or_catches_a_hang_up():
        masks = re.findall(r"Sig(?:Blk|Cgt):\t(\w+)", Path(f"/proc/{child.pid}/status").read_text())
        return any(int(mask, 16) & 1 for mask in masks)

    wait_until(holds_or_catches_a_hang_up)
    child.terminate()
    assert json.loads(child.communicate()[0].splitlines()[-1])["status"] == "interrupted" and child.returncode == 130


def test_it_outlives_a_hang_up_under_nohup_with_its_streams_closed(harness):
    def detach():
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        os.closerange(0, 3)

    harness.script("main", lambda _: (harness.children[0].send_signal(signal.SIGHUP), write("a"))[1])
    assert harness.sisyphus("exec", "--json", "--preset", "standard", "Go.", preexec_fn=detach).code == 0
    assert harness.repo.has("a")


def test_a_command_that_needs_no_turn_shows_what_it_says(harness):
    harness.script("main", call("goal", action="blocked"))
    harness.sisyphus("exec", "/goal THE-GOAL")
    assert "blocked: THE-GOAL" in harness.sisyphus("exec", "--continue", "/goal").stderr
