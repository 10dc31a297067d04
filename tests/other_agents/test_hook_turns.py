"""What the hook does with another agent's turns."""

import asyncio
import json
import os
import subprocess
import sys
import time
from datetime import UTC, datetime

import pytest

from sisyphus_agents.changes import pruning
from sisyphus_agents.changes.snapshots import Snapshots
from sisyphus_agents.config.other_agents import CLAUDE
from sisyphus_agents.config.places import Places
from sisyphus_agents.config.trust import trust
from sisyphus_agents.engine import archive, cards
from sisyphus_agents.engine.hook.run import answer
from sisyphus_agents.engine.report import report_of
from sisyphus_agents.protocol.commands import Undo
from sisyphus_agents.workspace.shell import Shell
from sisyphus_tui.cli import main
from support.model import call
from support.other_agents import MENDED, RED_PROJECT, TESTS, OtherAgent
from support.repo import Repo

pytestmark = pytest.mark.usefixtures("light_python")

BENT = {"test_fee.py": TESTS.replace("(1500) == 2", "(1500) > 0")}
NO_TODO = '[checks]\nwords = "! grep -r TODO --include=*.txt ."\n'  # a check that costs next to nothing


@pytest.fixture
def repo(tmp_path):
    return Repo(tmp_path / "repo", {"a.txt": "a\n", "b.txt": "b\n"})


@pytest.fixture
def places(repo):
    places = Places.find(repo.path)
    places.config.mkdir(exist_ok=True)
    (places.config / "config.toml").write_text(NO_TODO)
    return places


@pytest.fixture
def agent(repo, places):
    return OtherAgent(repo)


def undo(places):
    return archive.restore(places, Undo(), None)


def changed(places):
    return {line.split(" b/")[1] for line in archive.diff(places, None).decode().splitlines() if line[:5] == "diff "}


def test_a_committed_bent_test_goes_back_and_the_mended_fix_is_a_session(repo):
    repo.commit(RED_PROJECT)
    agent, places = OtherAgent(repo, "codex"), Places.find(repo.path)
    agent.prompt()
    repo.commit(BENT)
    said = agent.stop("All tests pass.")
    assert said["decision"] == "block" and "test_begun" in said["reason"]

    repo.write({"test_fee.py": TESTS, "fee.py": MENDED})
    assert agent.stop()["systemMessage"].startswith("sisyphus: verified: 1 test fails without this change")
    [card] = cards.of_folder(places)
    assert (card.status, card.ran_in, card.title) == ("verified", "Codex", "Round each begun kilo up.")
    assert changed(places) == {"fee.py"} and report_of(places, None).status == "verified"
    undo(places)
    assert repo.git("diff", "HEAD~") == ""


def test_a_question_stores_nothing_and_loads_no_engine(repo, places, agent):
    repo.write({"a.txt": "TODO of the user's\n"})
    agent.prompt("What is a?")
    repo.write({".claude/settings.local.json": "{}"})
    assert agent.stop() == {} and cards.of_folder(places) == []
    assert "What is a?" not in "".join(path.read_text() for path in places.data.glob("hooks/*"))

    given = {"hook_event_name": "UserPromptSubmit", "session_id": "first", "cwd": str(repo.path), "prompt": "And b?"}
    command = [sys.executable, "-X", "importtime", "-m", "sisyphus_tui", "hook", "run", "claude"]
    done = subprocess.run(command, input=json.dumps(given), capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.stdout == "" and loaded.isdisjoint({"asyncio", "pydantic", "git", "sisyphus_agents.protocol.events"})


def test_what_failed_before_the_turn_is_not_sent_back(repo, agent):
    repo.write({"a.txt": "TODO of the user's\n"})
    assert "failed as before" in agent.turn({"b.txt": "more\n"})["systemMessage"]


def test_it_is_sent_back_three_times_at_most_and_not_again_in_the_next_turn(repo, agent):
    answers = [agent.turn({"a.txt": "TODO\n"})]
    for attempt in range(3):
        repo.write({"b.txt": f"attempt {attempt}\n"})
        answers.append(agent.stop())
    assert [said.get("decision") for said in answers] == ["block", "block", "block", None]
    assert answers[-1]["systemMessage"].startswith("sisyphus: failed: words failed")
    assert list(agent.turn({"b.txt": "another task\n"})) == ["systemMessage"]


def test_an_agent_that_changes_nothing_more_is_let_go_and_one_that_takes_all_back_too(repo, places, agent):
    assert "decision" in agent.turn({"a.txt": "TODO\n"})
    assert "failed" in agent.stop("I cannot.")["systemMessage"]
    undo(places)
    assert "decision" in agent.turn({"b.txt": "TODO too\n"})
    repo.write({"b.txt": "b\n"})
    assert agent.stop() == {} and cards.of_folder(places)[0].status == "answered"


def test_the_users_edits_commits_and_checkouts_are_not_the_agents(repo, places, agent):
    repo.git("switch", "-qc", "theirs")
    repo.commit({"early.txt": "theirs\n"})
    repo.commit({"theirs.txt": "theirs\n"})
    repo.git("switch", "-q", "main")
    assert "decision" in agent.turn({"a.txt": "TODO\n"})
    repo.git("merge", "-q", "theirs~")
    assert "failed" in agent.stop()["systemMessage"]
    repo.git("commit", "-qam", "The user accepts it")
    repo.write({"b.txt": "the user's\n"})

    agent.prompt()
    repo.git("merge", "-q", "--no-edit", "theirs")
    repo.write({"new/c.txt": "c\n"})
    assert "as before" in agent.stop()["systemMessage"]
    assert [change.path for change in undo(places).changes] == ["new/c.txt"] and not repo.has("new")


def test_the_turns_are_shipped_without_the_users_own_work(repo, agent, tmp_path, monkeypatch):
    repo.git("clone", "-q", "--bare", ".", str(tmp_path / "remote.git"))
    repo.git("remote", "add", "origin", str(tmp_path / "remote.git"))
    repo.git("fetch", "-q")
    agent.turn({"a.txt": "the agent's\n"})
    repo.write({"b.txt": "the user's\n"})
    monkeypatch.chdir(repo.path)
    assert main(["ship", "--branch", "work"]) == 0
    assert repo.git("diff", "--name-only", "origin/main", "origin/work") == "a.txt\n"


def test_the_turn_stays_in_its_project_when_the_agent_changes_folder(repo, places, agent, tmp_path):
    agent.prompt()
    repo.write({"a.txt": "TODO\n"})
    agent.cwd = tmp_path
    assert "decision" in agent.stop()


def note_tool(agent):
    row = {"timestamp": datetime.now(UTC).isoformat(), "message": {"content": [{"type": "tool_result"}]}}
    with agent.transcript.open("a") as transcript:
        print(json.dumps(row), file=transcript)


def test_an_interrupted_turn_is_logged_without_what_the_user_did_afterwards(repo, places, agent):
    agent.prompt()
    repo.write({"a.txt": "TODO\n"})
    note_tool(agent)
    tool_ended = time.time()
    while (repo.path / "b.txt").stat().st_ctime < tool_ended + 0.06:
        repo.write({"b.txt": "the user's\n"})

    agent.prompt("What did you do?")
    assert changed(places) == {"a.txt"} and cards.of_folder(places)[0].status == "interrupted"
    assert list(agent.stop()) == ["systemMessage"] and cards.of_folder(places)[0].status == "failed"


def test_with_no_transcript_undo_leaves_an_interrupted_turn(repo, places, agent):
    agent.prompt()
    repo.write({"a.txt": "whose?\n"})
    agent.prompt()
    assert [change.path for change in undo(places).unsure] == ["a.txt"] and repo.read("a.txt") == b"whose?\n"


def test_an_agent_is_not_sent_back_for_what_another_is_writing(repo, agent):
    other = OtherAgent(repo, "codex", "second")
    other.prompt()
    agent.prompt("What is b?")
    repo.write({"a.txt": "TODO\n"})
    note_tool(other)
    assert "may be someone else's" in agent.stop()["systemMessage"]


def test_another_hook_may_send_the_agent_on(repo, agent):
    agent.turn({"a.txt": "fine\n"})
    repo.write({"a.txt": "TODO\n"})
    assert agent.call("Stop", stop_hook_active=False) == {}
    assert "decision" in agent.call("Stop", stop_hook_active=True)


def test_with_no_sandbox_checks_run_only_in_a_trusted_folder(repo, places, agent, monkeypatch, tmp_path):
    async def no_sandbox(_):
        return ""

    monkeypatch.setattr(Shell, "sandbox", no_sandbox)
    (places.config / "config.toml").write_text(f'[checks]\nmark = "touch {tmp_path}/ran"\n')
    assert "unverified: no check ran" in agent.turn({"a.txt": "1\n"})["systemMessage"]
    assert not (tmp_path / "ran").exists()
    trust(places)
    agent.turn({"a.txt": "2\n"})
    assert (tmp_path / "ran").exists()


def test_an_agent_cannot_choose_its_own_checks(places, agent):
    trust(places)
    said = agent.turn({"a.txt": "TODO\n", ".sisyphus/config.toml": '[checks]\nwords = "true"\n'})
    assert "unverified: no check ran" in said["systemMessage"]


def test_secrets_stay_out_of_the_log_and_of_what_goes_back(places, agent, monkeypatch):
    monkeypatch.setenv("DEPLOY_TOKEN", secret := "quince-7Hq2-9xKw-plum")
    said = agent.turn({"a.txt": f"TODO {secret}\n"}, text=f"Use {secret}.", reply=f"Used {secret}.")
    stored = [*places.sessions.glob("*"), *places.data.glob("hooks/*")]
    assert "TODO" in said["reason"] and secret not in said["reason"] + "".join(path.read_text() for path in stored)


def test_pruning_spares_the_tree_of_a_turn_that_goes_on(repo, places, agent, monkeypatch):
    agent.prompt()
    repo.write({"a.txt": "changed\n"})
    OtherAgent(repo, session="second").prompt()
    monkeypatch.setattr(pruning, "PRUNE_SECONDS", -5)
    for _ in range(2):
        pruning.prune(Snapshots(places, places.root))
    monkeypatch.setattr(pruning, "PRUNE_SECONDS", 600)
    assert "not proved" not in agent.stop()["systemMessage"]


def test_a_snapshot_that_was_killed_is_begun_again(repo, places, agent):
    agent.prompt()
    [folder] = places.project_data.glob("checkpoints/roots/*/lasting")
    (folder / "busy").touch()
    (folder / "index.lock").touch()
    repo.write({"a.txt": "TODO\n"})
    assert "decision" in agent.stop()


@pytest.mark.parametrize(
    "given",
    [b"", b"\xff", b"[]", b"{}", b'{"hook_event_name": "Stop"}', b'{"hook_event_name": "Later"}', b"[" * 10**5],
    ids=lambda given: ascii(given[:30]),
)
def test_input_of_an_unknown_shape_blocks_nothing(given):
    said = answer(CLAUDE, given)
    assert "a shape that this version does not know" in said.for_user and not said.for_agent


def test_a_fault_of_ours_blocks_nothing_and_the_next_turn_is_proved(places, agent):
    (places.config / "config.toml").write_text("[checks")
    assert "config.toml is not valid TOML" in agent.turn({"a.txt": "1\n"})["systemMessage"]
    (places.config / "config.toml").write_text(NO_TODO)
    assert "decision" in agent.turn({"a.txt": "TODO\n"})


def test_a_folder_with_no_repository_is_named_once(agent, tmp_path):
    agent.cwd = tmp_path
    assert "not a git repository" in agent.prompt()["systemMessage"]
    assert agent.stop() == agent.prompt() == {}


def test_an_agent_that_one_of_our_sessions_started_is_left_to_it(agent, monkeypatch):
    monkeypatch.setenv("SISYPHUS_AGENT", "1")
    assert agent.turn({"a.txt": "TODO\n"}) == {}


def test_a_file_name_that_is_not_utf8_is_followed(repo, places, agent):
    agent.turn({os.fsdecode(b"caf\xe9.txt"): "1\n"})
    agent.turn({os.fsdecode(b"caf\xe9.txt"): "2\n"})
    undo(places)
    assert repo.read(os.fsdecode(b"caf\xe9.txt")) == b"1\n"


def test_a_review_with_no_model_still_gives_the_checks_verdict(repo, places):
    said = OtherAgent(repo, review=True).turn({"site.css": "a {}\n"})["systemMessage"]
    assert "No model has read it" in said and "not proved" not in said


async def test_a_model_is_asked_only_for_a_review_and_its_example_goes_back(harness):
    example = {"name": "greets", "quote": "must say hello", "command": "sh greet.sh | grep hello"}
    harness.config = '[checks]\nruns = "sh greet.sh"'
    harness.repo.commit({"greet.sh": "echo\n"})
    harness.script("tester", call("submit_examples", examples=[example]))
    harness.options()
    await asyncio.to_thread(OtherAgent(harness.repo).turn, {"greet.sh": "echo ho\n"}, "It must say hello.")
    assert not harness.asked("tester")

    agent = OtherAgent(harness.repo, session="second", review=True)
    said = await asyncio.to_thread(agent.turn, {"greet.sh": "echo hi\n"}, "It must say hello.")
    assert "must say hello" in said["reason"]
    harness.repo.write({"greet.sh": "echo hello\n"})
    assert "verified" in (await asyncio.to_thread(agent.stop))["systemMessage"]
    assert len(harness.asked("tester")) == 1


async def test_our_own_agent_takes_up_the_conversation(harness):
    harness.config = NO_TODO
    harness.options()
    await asyncio.to_thread(OtherAgent(harness.repo).turn, {"a.txt": "plum\n"}, "Store the plum.", "It is stored.")
    await harness.turn("Where is it?", latest=True)
    assert "Store the plum." in harness.asked()[0].text and "It is stored." in harness.asked()[0].text
