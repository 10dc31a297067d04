"""No evidence, not done."""

import pytest

from sisyphus_agents.protocol import commands as cmd
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol import queries as q
from sisyphus_agents.protocol.errors import Refusal, UsageError
from sisyphus_agents.protocol.proof import GREEN
from support.harness import delegate, eventually, write
from support.model import call

# It counts its runs in the workspace. Other trees have no folder of that name.
COUNT = "[ ! -d .pytest_cache ] || echo run >> ../runs"
CHECK = f'[checks]\ntests = "{COUNT}; grep -qx good value.txt || {{ echo IS-$((6*7)); exit 1; }}"'
FULL = {"preset": "standard", "permissions": "full"}
PROJECT = {
    "pyproject.toml": '[project]\nname = "calc"\nversion = "1"\n[tool.pytest.ini_options]\npythonpath = ["."]\n',
    "calc.py": "def double(x):\n    return x * 2\n",
    "tests/test_calc.py": "from calc import double\n\n\ndef test_double():\n    assert double(2) == 4\n",
}


def value(text):
    return write("value.txt", text + "\n")


def runs(harness):
    return len((harness.root / "runs").read_text().split())


@pytest.fixture(autouse=True)
def only_in_the_workspace(harness):
    (harness.repo.path / ".pytest_cache").mkdir()
    (harness.repo.path / ".pytest_cache/mark").touch()
    (harness.repo.path / ".git/info/exclude").write_text(".pytest_cache\n")


@pytest.fixture
def python_project(harness, light_python):
    harness.repo.commit(PROJECT)


async def test_a_false_done_goes_back_until_the_checks_pass(harness):
    harness.config = CHECK
    harness.script("main", value("bad"), "All pass!", value("good"))
    assert (await harness.turn(**FULL)).status in GREEN
    assert "IS-42" in harness.asked()[2].news and runs(harness) == 2


async def test_a_failure_goes_back_only_while_files_keep_changing(harness):
    harness.config = CHECK
    harness.script("main", value("bad"), then="All pass!")
    assert (await harness.turn(**FULL)).status == "failed"
    assert (len(harness.asked()), runs(harness)) == (3, 1)


async def test_a_failure_goes_back_three_times_at_most(harness):
    harness.config = CHECK
    harness.script("main", *(reply for number in range(9) for reply in (value(f"bad {number}"), "Fixed.")))
    assert (await harness.turn(**FULL)).status == "failed" and runs(harness) == 4


async def test_pair_reports_a_failure_and_never_goes_back(harness):
    harness.config = CHECK
    harness.script("main", value("bad"))
    assert (await harness.turn(preset="pair", permissions="full")).status == "failed" and len(harness.asked()) == 2


async def test_a_commands_change_needs_evidence_and_one_taken_back_does_not(harness):
    harness.config = CHECK
    harness.script("main", call("bash", command="echo bad > value.txt"))
    assert (await harness.turn(**FULL)).status == "failed"
    harness.script("main", write("scratch"), call("bash", command="rm scratch"))
    assert (await harness.turn(**FULL)).status == "answered"


async def test_the_users_save_starts_no_check_and_the_agent_is_told(harness):
    harness.config = CHECK
    harness.script("main", call("bash", command="touch README.md"))  # which waits for the first snapshot
    driver = await harness.open(**FULL)
    await driver.turn()
    harness.repo.write({"mine.py": "x = 1  # type: ignore\n"})
    assert (await driver.turn()).status == "answered" and not driver.all(ev.EvidenceChanged)
    await eventually(lambda: [one for one in driver.all(ev.MessageQueued, source="context") if "mine.py" in one.text])


async def test_evidence_goes_stale_when_the_tree_moves_and_a_new_run_revises_the_status(harness):
    harness.config = CHECK
    harness.script("main", value("good"))
    driver = await harness.open(watch=True, **FULL)
    assert (await driver.turn()).status in GREEN and not driver.evidence.stale
    harness.repo.write({"value.txt": "spoilt\n"})
    await eventually(lambda: driver.evidence.stale)
    driver.submit(cmd.RunChecks())
    assert (await driver.next(ev.TurnEnded, 2)).status == "failed" and not driver.evidence.stale


async def test_a_check_that_keeps_changing_files_verifies_nothing(harness):
    harness.config = '[checks]\ntests = "echo more >> README.md"'
    harness.script("main", value("x"))
    assert (await harness.turn(**FULL)).status == "unverified"


async def test_files_that_a_check_creates_do_not_make_it_stale(harness):
    harness.config = '[checks]\ntests = "date +%N > report.out"'
    harness.script("main", value("x"), "Done.", value("y"))
    driver = await harness.open(**FULL)
    assert [(await driver.turn()).status for _ in range(2)] == ["passing", "passing"]


async def test_a_long_check_leaves_the_prompt_free_and_can_be_cancelled(harness):
    harness.config = '[checks]\ntests = "sleep 600"'
    harness.script("main", value("x"), "Done.", "STILL-HERE")
    driver = await harness.open(**FULL)
    driver.submit(cmd.Prompt("Go."))
    await eventually(lambda: driver.evidence and driver.evidence.checks[0].state == "running")
    driver.submit(cmd.Prompt("How is it going?"))
    await driver.next(ev.Replied, 3)
    driver.submit(cmd.Interrupt())
    assert (await driver.rest()).text == "STILL-HERE"
    await eventually(lambda: driver.evidence.checks[0].state == "cancelled")


async def test_checks_are_detected_and_none_runs_for_prose(harness, python_project):
    harness.script("main", call("bash", command="echo size = 1 >> calc.py"), "Done.", write("notes.md"))
    assert (await harness.turn(**FULL)).status in GREEN
    assert harness.last.evidence.checks[-1].summary == "1 passed"
    assert (await harness.turn(**FULL)).status == "passing" and not harness.last.evidence.checks


async def test_a_check_that_was_already_failing_goes_back_once_and_can_be_waived(harness):
    harness.repo.commit({"Makefile": "test:\n\t@cat *.txt; false\n"})
    driver = await harness.open(**FULL)
    driver.submit(cmd.RunChecks())
    await eventually(lambda: driver.evidence and driver.evidence.proof)
    with pytest.raises(Refusal):
        driver.submit(cmd.Waive("lint"))
    harness.script("main", write("a.c", "int a;\n"), "Done.", "Not mine.", write("b.c", "int b;\n"))
    assert [(await driver.turn()).status for _ in range(2)] == ["failed", "failed"]
    assert driver.evidence.checks[-1].already_failing and len(driver.all(ev.RoundStarted)) == 1
    driver.submit(cmd.Waive("tests"))
    harness.script("main", write("c.c", "int c;\n"))
    assert (await harness.turn(**FULL)).status == "unverified"


async def test_a_broken_invariant_fails_the_turn_until_it_is_waived(harness):
    harness.config = '[checks]\ntests = "true"'
    harness.script("main", write("a.py", "size: int = 'x'  # type: ignore\n"))
    driver = await harness.open(**FULL)
    assert (await driver.turn()).status == "failed" and "a.py:1" in harness.asked()[2].news
    driver.submit(cmd.Waive(driver.evidence.findings[0].id))
    assert (await driver.rest()).status in GREEN


async def test_a_changed_definition_claims_and_false_citations_are_shown(harness):
    harness.repo.commit({"Makefile": "test:\n\ttrue\n"})
    harness.script("main", call("bash", command="echo '\techo test' >> Makefile"), "See Makefile:2 and gone.py:7.")
    assert (await harness.turn(**FULL)).bad_citations == ("gone.py:7",)
    assert "Makefile" in harness.last.evidence.flags[0] and "echo" in harness.last.evidence.claimed[0]


async def test_undo_and_redo_in_the_app(harness):
    harness.script("main", [value("x"), call("bash", command="rm README.md")])
    driver = await harness.open(**FULL)
    await driver.turn()
    assert {change.path for change in (await driver.session.answer(q.Preview(cmd.Undo()))).changes} == {
        "value.txt",
        "README.md",
    }
    driver.submit(cmd.Undo())
    await driver.next(ev.Notice)
    assert harness.repo.git("status", "--porcelain") == ""
    driver.submit(cmd.Undo(redo=True))
    await driver.next(ev.Notice, 2)
    assert harness.repo.has("value.txt") and not harness.repo.has("README.md")


@pytest.mark.parametrize(("first", "second", "status"), [("good", "bad", "failed"), ("bad", "good", "verified")])
async def test_an_edit_to_an_ignored_file_is_checked_again(harness, first, second, status):
    harness.config = CHECK
    harness.repo.commit({".gitignore": "value.txt\n"})
    harness.script(
        "main",
        [call("goal", action="set", text="x"), value(first), call("goal", action="complete")],
        [value(second), call("goal", action="pause")],
    )
    assert (await harness.turn(**FULL)).status == status and runs(harness) == 2


async def test_a_failure_that_a_command_mends_outside_the_tree_is_not_reused(harness):
    harness.config = '[checks]\ntests = "test -f ../installed"'
    harness.script("main", value("x"), "Done.", call("bash", command="touch ../installed"))
    assert (await harness.turn(**FULL)).status in GREEN


async def test_a_failure_counts_even_if_it_cannot_be_noted(harness, monkeypatch):
    def full(path, table):
        raise UsageError("No space left on device.")

    monkeypatch.setattr("sisyphus_agents.checks.known_failures.write_toml", full)
    harness.config = CHECK
    harness.script("main", value("bad"))
    assert (await harness.turn(**FULL)).status == "failed"


@pytest.mark.parametrize(("everything", "status"), [(False, "unverified"), (True, "interrupted")])
async def test_a_cancelled_check_leaves_the_turn_unverified(harness, everything, status):
    harness.config = '[checks]\ntests = "sleep 600"'
    harness.script("main", value("x"))
    driver = await harness.open(**FULL)
    driver.submit(cmd.Prompt("Go."))
    await eventually(lambda: driver.evidence and driver.evidence.checks[0].state == "running")
    driver.submit(cmd.Interrupt(everything))
    assert (await driver.rest()).status == status


async def test_a_broken_invariant_outlasts_a_restart_and_a_new_run(harness):
    harness.config = f'[checks]\ntests = "{COUNT}"'
    harness.script("main", write("a.py", "size: int = 'x'  # type: ignore\n"))
    await harness.turn(**FULL)
    driver = await harness.open(latest=True, **FULL)
    driver.submit(cmd.RunChecks())
    await eventually(lambda: runs(harness) == 2 and driver.all(ev.EvidenceChanged)[-1].seq > driver.session.opened_at)
    await eventually(lambda: driver.evidence.checks[0].state == "passed")
    assert driver.evidence.findings and (await driver.rest()).status == "failed"


async def test_a_notice_at_the_last_moment_does_not_replace_a_scripts_status(harness):
    harness.config = CHECK
    harness.script("main", value("bad"))
    driver = await harness.open(unattended=True, **FULL)
    hub = driver.session._hub

    async def job_ends(status):
        hub.runtime.tell("main", "notice", "job-1 ended")

    hub.turns.at_end.append(job_ends)
    assert (await driver.turn()).status == "failed" and len(driver.all(ev.TurnStarted)) == 1


async def test_whoever_can_change_things_is_told_the_checks_at_the_start(harness, python_project):
    harness.script("explore")
    harness.script("main", delegate("explore"))
    await harness.turn()
    assert "pytest" in harness.asked()[0].news and "pytest" not in harness.asked("explore")[0].news
